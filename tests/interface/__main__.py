"""Write the element reference, and add what is new to the record. No fact is ever removed."""

import argparse
import json
import sys

from interface import record, reference

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--show", action="store_true", help="print both as JSON instead")
show = parser.parse_args().show
page, facts = reference.page(), record.facts()
if show:
    print(json.dumps({"page": page, "facts": sorted(facts)}))
    sys.exit()

reference.PATH.write_text(page, encoding="utf-8")
if broken := record.broken(record.released(), facts):
    sys.exit("\n".join(["These released facts are not true of this build:", *broken]))
if exposed := record.exposed_fields(facts):
    sys.exit("\n".join(["New API must use opaque handles, but these are visible:", *exposed]))
lines = sorted(record.released() | facts)
record.PATH.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
