"""The installed headers, as the compiler sees them.

The preprocessor's output supplies only the names. A generated C++ program then prints each name's
type, layout or value, so the facts do not depend on parameter names or on how a declaration is
spelled. The program links to nothing of the build, so the build's compiler and sanitizers do not
matter.
"""

import functools
import json
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from interface import BUILD

# The oldest language versions that docs/embedding.md promises.
COMPILERS = {"C": ["cc", "-xc", "-std=c99"], "C++": ["c++", "-xc++", "-std=c++11"]}
# A macro that expands to one of these, or to nothing, is recorded as text because it has no value.
NOT_A_VALUE = re.compile(r"$|__attribute__|static\b|extern\b")
ATTRIBUTE = re.compile(r"__attribute__ *\(\((?:[^()]|\([^()]*(?:\([^()]*\)[^()]*)*\))*\)\)")
PROBE_HEAD = r"""
#include <charconv>
#include <cstddef>
#include <cstdio>
#include <cxxabi.h>
#include <string>
#include <type_traits>
#include <typeinfo>

// typeid() alone would drop const, and refuses an incomplete type.
template <class T> struct Tag {};
template <class T> std::string type_name()
{
    const std::string tag = abi::__cxa_demangle(typeid(Tag<T>).name(), nullptr, nullptr, nullptr);
    return tag.substr(4, tag.size() - 5);
}

// The generated code specialises Fields for each struct.
template <class T> struct Fields;
template <class T> std::string show(const T &value)
{
    if constexpr (std::is_class_v<T> || std::is_union_v<T>) {
        return "{" + Fields<T>::list(value).substr(2) + "}";
    } else if constexpr (std::is_array_v<T>) {
        std::string items;
        for (const auto &item : value)
            items += ", " + show(item);
        return "[" + items.substr(2) + "]";
    } else if constexpr (std::is_pointer_v<T>) {
        return value ? "pointer" : "NULL";
    } else {
        char text[64];
        return {text, std::to_chars(text, text + sizeof text, +value).ptr};
    }
}
#define TYPE(...) type_name<__VA_ARGS__>().c_str()
#define SAY(format, ...) std::printf(format "\n", __VA_ARGS__)
"""


@dataclass
class Names:
    """What the installed headers declare. Each name maps to the header that declares it."""

    header_of: dict[str, str] = field(default_factory=dict)
    structs: dict[str, list[str]] = field(default_factory=dict)  # the fields of each
    enums: dict[str, list[str]] = field(default_factory=dict)  # the constants of each
    types: list[str] = field(default_factory=list)  # opaque handles and other typedefs
    functions: dict[str, str] = field(default_factory=dict)  # "function" or "inline"
    macros: dict[str, str | None] = field(default_factory=dict)  # the parameters, if any


def install(folder: Path) -> None:
    """Copy the headers into `folder`, as `meson install` would into the include folder."""
    plan = json.loads((BUILD / "meson-info" / "intro-install_plan.json").read_text())
    for source, entry in plan["headers"].items():
        target = Path(entry["destination"].format(includedir=folder))
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, target)


@functools.cache
def gstreamer_flags() -> list[str]:
    flags = subprocess.check_output(["pkg-config", "--cflags-only-I", "gstreamer-1.0"], text=True)
    return [f"-isystem{flag[2:]}" for flag in flags.split()]


def run(command: list[str], source: str = "") -> subprocess.CompletedProcess[str]:
    # A sanitized build's tests preload the sanitizer, which the compiler does not need.
    environment = {name: value for name, value in os.environ.items() if name != "LD_PRELOAD"}
    return subprocess.run(
        command, input=source, env=environment, capture_output=True, text=True, check=False
    )


def output_of(command: list[str], source: str = "") -> str:
    done = run(command, source)
    if done.returncode != 0:
        raise RuntimeError(f"{command[0]} failed on the installed headers:\n{done.stderr}")
    return done.stdout


def compiler(language: str, folder: Path, *options: str) -> list[str]:
    return [*COMPILERS[language], f"-I{folder}", *gstreamer_flags(), *options, "-"]


def including(*headers: str) -> str:
    return "".join(f"#include <{header}>\n" for header in headers)


def installed_name(path: str, folder: Path) -> str | None:
    """Return the name by which users include the file, or None if it is another project's."""
    normal = Path(os.path.normpath(path))
    return str(normal.relative_to(folder)) if normal.is_relative_to(folder) else None


def file_facts(header: str, folder: Path) -> Iterator[str]:
    """Yield the languages in which the header compiles alone, and the headers it brings in."""
    for language in COMPILERS:
        options = "-fsyntax-only", "-H", "-Werror=implicit-function-declaration"
        done = run(compiler(language, folder, *options), including(header))
        if done.returncode != 0:
            continue
        yield f"header {header} compiles as {language}"
        for path in re.findall(r"(?m)^\.\.+ (.*)", done.stderr):
            if other := installed_name(path, folder):
                yield f"header {header} includes {other}"


def statements(code: str) -> Iterator[tuple[str, str | None, str]]:
    """Yield each top-level declaration as the text before, inside and after its braces."""
    head, body, text, depth = "", None, "", 0
    for token in re.split(r"([{};])", " ".join(ATTRIBUTE.sub("", code).split())):
        depth -= token == "}"
        if depth > 0 or token not in ("{", "}", ";"):
            text += token
        elif token == "{":
            head, text = text.strip(), ""
        elif token == "}" and not head.endswith(")"):
            body, text = text, ""
        elif token == "}":  # An inline function has no semicolon after its body.
            yield head, None, ""
            head, text = "", ""
        else:
            yield (text.strip(), None, "") if body is None else (head, body, text.strip())
            head, body, text = "", None, ""
        depth += token == "{"


def declared_name(declarator: str) -> str:
    """Return the name in `int *name[4]`, `int name(int x)` or `int (*name)(int x)`."""
    if pointer := re.match(r"[^(]*\( ?\* ?(\w+)", declarator):
        return pointer[1]
    return str(re.findall(r"\w+", re.split(r"[\[(=:]", declarator)[0])[-1])


def members(body: str) -> list[str]:
    """Return the names of a struct's fields or of an enum's constants."""
    body = re.sub(r"\{.*?\}|(?<=\))\(.*?\)", "", body)
    return [declared_name(part) for part in re.split(r"[;,]", body) if part.strip()]


def add_declarations(names: Names, header: str, code: str) -> None:
    for head, body, tail in statements(code):
        if head.startswith("_Static_assert") or not head:
            continue
        name = declared_name(tail or head)
        names.header_of.setdefault(name, header)
        if body is not None:
            (names.enums if "enum" in head.split() else names.structs)[name] = members(body)
        elif head.startswith("typedef") or "(" not in head:
            names.types.append(name)
        else:
            names.functions[name] = "inline" if head.startswith("static") else "function"


def read_names(headers: list[str], folder: Path) -> Names:
    names = Names()
    code_of = dict.fromkeys(headers, "")
    header = None
    for line in output_of(compiler("C", folder, "-E", "-dD"), including(*headers)).splitlines():
        if marker := re.match(r'# \d+ "(.*)"', line):
            header = installed_name(marker[1], folder)
        elif header and (macro := re.match(r"#define (\w+)(\(.*?\))?", line)):
            names.macros[macro[1]] = macro[2]
            names.header_of[macro[1]] = header
        elif header and not line.startswith("#"):
            code_of[header] = f"{code_of.get(header, '')} {line}"
    for header, code in code_of.items():
        add_declarations(names, header, code)
    return names


def expansions(names: Names, headers: list[str], folder: Path) -> dict[str, str]:
    """Return the text to which each macro without parameters expands in C."""
    plain = [name for name, parameters in names.macros.items() if parameters is None]
    source = including(*headers) + "".join(f"@ {name}\n" for name in plain)
    texts = output_of(compiler("C", folder, "-E", "-P"), source).split("@")[-len(plain) :]
    return {name: " ".join(text.split()) for name, text in zip(plain, texts, strict=True)}


def probe_source(names: Names, headers: list[str], constants: list[str]) -> str:
    lines = [including(*headers), PROBE_HEAD]
    for name, fields in names.structs.items():
        listed = "".join(f' + ", {one}=" + show(v.{one})' for one in fields)
        lines += [
            f"template <> struct Fields<{name}> {{ template <class T> static std::string "
            f"list(const T &v) {{ return std::string(){listed}; }} }};"
        ]
    lines += ["int main() {"]
    for name, fields in names.structs.items():
        lines += [f'SAY("struct {name} size %zu align %zu", sizeof({name}), alignof({name}));']
        lines += [
            f'SAY("field {name} %zu {one} %s", offsetof({name}, {one}), '
            f"TYPE(decltype({name}::{one})));"
            for one in fields
        ]
    for name, values in names.enums.items():
        lines += [f'SAY("enum {name} {one} %lld", (long long){one});' for one in values]
    lines += [f'SAY("type {name} %s", TYPE({name}));' for name in names.types]
    lines += [
        f'SAY("{kind} {name} %s", TYPE(decltype({name})));'
        for name, kind in names.functions.items()
    ]
    lines += [
        f'SAY("macro {name} %s %s", TYPE(decltype({name})), show({name}).c_str());'
        for name in constants
    ]
    return "\n".join([*lines, "}"])


def declaration_facts(headers: list[str], folder: Path) -> Iterator[str]:
    names = read_names(headers, folder)
    yield from (f"header {header} declares {name}" for name, header in names.header_of.items())
    for name, parameters in names.macros.items():
        if parameters is not None:
            yield f"macro {name}" + re.sub(r"\w+", "_", parameters).replace(",", ", ")
    constants = []
    for name, text in expansions(names, headers, folder).items():
        if NOT_A_VALUE.match(text):
            yield f"macro {name} {text}".strip()
        else:
            constants.append(name)
    with tempfile.TemporaryDirectory() as scratch:
        program = f"{scratch}/probe"
        command = compiler("C++", folder, "-std=c++17", "-w", "-o", program)
        output_of(command, probe_source(names, headers, constants))
        yield from (line.strip() for line in output_of([program]).splitlines())


def facts(folder: Path) -> set[str]:
    """Describe the headers in the include folder `folder`."""
    headers = sorted(str(path.relative_to(folder)) for path in folder.rglob("*.h"))
    found = {fact for header in headers for fact in file_facts(header, folder)}
    usable = [
        header
        for header in headers
        if all(f"header {header} compiles as {language}" in found for language in COMPILERS)
    ]
    return found | {f"header {header}" for header in headers} | {*declaration_facts(usable, folder)}


def implied(found: set[str]) -> set[str]:
    """Return what each header declares by including others, so that a declaration may move."""
    relations = [fact.split()[1:] for fact in found if re.match(r"header \S+ \w+ \S+$", fact)]
    return {
        f"header {outer} declares {name}"
        for outer, verb, inner in relations
        if verb == "includes"
        for header, other_verb, name in relations
        if header == inner and other_verb == "declares"
    }
