"""Write the element reference, and add to the record. Nothing is ever taken out of that."""

import argparse
import json

from interface import record, reference

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--show", action="store_true", help="print both as JSON instead")
if parser.parse_args().show:
    print(json.dumps({"page": reference.page(), "facts": sorted(record.facts())}))
else:
    reference.PATH.write_text(reference.page(), encoding="utf-8")
    lines = sorted(record.released() | record.facts())
    record.PATH.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
