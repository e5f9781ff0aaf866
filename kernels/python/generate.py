"""Write the C source of the extension module reticle._kernels, with cffi.

The declarations are those of the preprocessed bindings.h, so no struct or signature is written
twice. The module gets every type, and those functions and macros that the package's sources name
as `lib.NAME`.

usage: generate.py OUTPUT.c PREPROCESSED-HEADER SOURCE.py...
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

import cffi

KERNELS = Path(__file__).resolve().parents[1]


def own_lines(preprocessed: str) -> Iterator[str]:
    """Yield the lines that come from the headers in kernels/, and not from those of the system."""
    is_own = False
    for line in preprocessed.splitlines():
        if marker := re.match(r'# \d+ "(.*)"', line):
            header = Path(marker[1]).resolve()
            is_own = header.is_relative_to(KERNELS) or header.name == "config.h"
        elif is_own:
            yield line


def declarations(code: str) -> Iterator[str]:
    """Yield each top-level declaration. An inline function loses its body."""
    depth = start = body = 0
    for token in re.finditer(r"""[{};]|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'""", code):
        if token[0] == "{" and depth == 0:
            body = token.start()
        depth += {"{": 1, "}": -1}.get(token[0], 0)
        if depth == 0 and token[0] == ";":
            yield code[start : token.end()].strip()
            start = token.end()
        elif depth == 0 and token[0] == "}" and code[start:body].rstrip().endswith(")"):
            yield code[start:body].replace("static inline", "").strip() + ";"
            start = token.end()


def type_of_macro(value: str) -> str:
    if struct := re.match(r"RETICLE_VALUE\((\w+)", value):
        return struct[1]
    if value.startswith('"'):
        return "char *"
    return "double" if re.search(r"\d[.e]", value) else "int64_t"


def main() -> None:
    output, header, *sources = map(Path, sys.argv[1:])
    package = "".join(source.read_text(encoding="utf-8") for source in sources)
    wanted = set(re.findall(r"\blib\.(\w+)", package))
    lines = list(own_lines(header.read_text(encoding="utf-8")))
    code = "\n".join(line for line in lines if not line.startswith("#"))
    code = re.sub(r"__attribute__\(\(\w+(\([^;{]*?\))?\)\)", "", code)

    kept = []
    for declaration in declarations(code):
        function = re.match(r"[\w\s*]*?(\w+)\(", declaration)
        if re.match(r"typedef|enum", declaration) or (function and function[1] in wanted):
            kept.append(declaration)
    for line in lines:
        if (macro := re.match(r"#define (\w+) (.*)", line)) and macro[1] in wanted:
            kept.append(f"static {type_of_macro(macro[2])} const {macro[1]};")
    text = "\n".join(kept)
    if absent := wanted - set(re.findall(r"\w+", text)):
        sys.exit(f"The package uses {', '.join(sorted(absent))}, which bindings.h does not declare")

    builder = cffi.FFI()
    builder.cdef(text)
    builder.set_source("reticle._kernels", '#include "python/bindings.h"')
    builder.emit_c_code(str(output))


if __name__ == "__main__":
    main()
