"""Check that kernels/ and gst/ keep to the project's layout. `./run lint` runs this.

The rules:

- A file includes only from its own folder and from those that the table below lists for it.
- The kernels include nothing of GLib or GStreamer.
- A plugin and the command include their own headers by bare name. "pm2d/x.h" would be ambiguous,
  because both kernels/ and gst/ are on the include path and both have a pm2d folder.
- No includes form a circle. x.c and x.h count as one module, unless x.h is installed: a
  family's private headers use the types of its public one, and x.c uses them in turn.
- No folder has more than MAX_FILES source files.
"""

import graphlib
import os
import re
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

# Stands for the headers that kernels/public/reticle/reticle.h lists, wherever they are.
INSTALLED = "installed"
CORE = "kernels/core kernels/core/convert kernels/core/cuda kernels/core/simd kernels/core/text"
KERNELS = f"{CORE} {INSTALLED}"
# Besides installed headers, kernels/pm2d holds the family's tuning.h, trace.h and details.h.
PM2D = f"{KERNELS} kernels/pm2d"
MODELS = f"{PM2D} kernels/geometry kernels/edges kernels/calib kernels/drawing kernels/pm2d/dsp"
LIBRARY = f"{KERNELS} gst/public/reticle gst/meta gst/memory gst/base gst/frameio"

# Each folder, and the other folders that its files may include from. A new folder needs a row.
MAY_INCLUDE = {
    "kernels/core":           CORE,
    "kernels/core/convert":   CORE,
    "kernels/core/cuda":      CORE,
    "kernels/core/simd":      CORE,
    "kernels/core/text":      CORE,
    "kernels/public/reticle": INSTALLED,

    "kernels/bslz4":          KERNELS,
    "kernels/camera":         f"{KERNELS} kernels/geometry",
    "kernels/conv":           KERNELS,
    "kernels/dnfr":           KERNELS,
    "kernels/fold":           f"{KERNELS} kernels/bslz4",
    "kernels/framecodec":     KERNELS,
    "kernels/python":         f"{PM2D} kernels/camera kernels/public/reticle",
    "kernels/radial":         KERNELS,
    "kernels/scattering":     KERNELS,
    "kernels/mask":           KERNELS,
    "kernels/shadow":         KERNELS,
    "kernels/sim":            KERNELS,
    "kernels/spots":          KERNELS,
    "kernels/view":           KERNELS,

    "kernels/geometry":       KERNELS,
    "kernels/calib":          f"{KERNELS} kernels/geometry kernels/edges",
    "kernels/drawing":        f"{KERNELS} kernels/geometry",
    "kernels/calib/calibrator": f"{KERNELS} kernels/calib kernels/geometry",
    "kernels/edges":          f"{KERNELS} kernels/geometry",
    "kernels/track":          f"{KERNELS} kernels/geometry",

    "kernels/pm2d":           KERNELS,
    "kernels/pm2d/dsp":       f"{PM2D} kernels/edges",
    "kernels/pm2d/pyramid":   f"{PM2D} kernels/pm2d/dsp",
    "kernels/pm2d/score":     f"{PM2D} kernels/pm2d/dsp",
    "kernels/pm2d/model":     MODELS,
    "kernels/pm2d/train":     f"{MODELS} kernels/camera kernels/pm2d/model",
    "kernels/pm2d/plane":     f"{MODELS} kernels/pm2d/train",
    "kernels/pm2d/search":    f"{MODELS} kernels/pm2d/model kernels/pm2d/score",
    "kernels/pm2d/explain":   f"{MODELS} kernels/pm2d/model kernels/pm2d/search",
    "kernels/pm2d/cuda":      f"{MODELS} kernels/pm2d/model kernels/pm2d/pyramid"
                              " kernels/pm2d/score kernels/pm2d/search kernels/sim",
    "kernels/inspect":        f"{MODELS} kernels/pm2d/train",

    "gst/public/reticle":     "kernels/public/reticle",
    "gst/meta":               f"{PM2D} kernels/camera gst/public/reticle",
    "gst/memory":             f"{KERNELS} gst/public/reticle gst/meta",
    "gst/base":               f"{KERNELS} gst/public/reticle gst/meta gst/memory gst/frameio",
    "gst/frameio":            f"{KERNELS} kernels/framecodec gst/base",
    "gst/csv":                LIBRARY,
    "gst/imageio":            f"{LIBRARY} kernels/camera",
    "gst/lines":              f"{KERNELS} gst/meta",

    "gst/dectris":            LIBRARY,
    "gst/detector":           f"{LIBRARY} kernels/sim kernels/view",
    "gst/filters":            f"{LIBRARY} gst/csv",
    "gst/frames":             f"{LIBRARY} kernels/framecodec",
    "gst/hdf5":               LIBRARY,
    "gst/hdf5/table":         f"{LIBRARY} gst/hdf5/write",
    "gst/hdf5/write":         f"{LIBRARY} gst/hdf5 gst/hdf5/table",
    "gst/mpi":                LIBRARY,
    "gst/pm2d":               f"{LIBRARY} kernels/camera kernels/pm2d kernels/sim kernels/view"
                              " gst/imageio",
    "gst/pm2d/inspect":       f"{LIBRARY} gst/pm2d",
    "gst/pm2d/overlay":       f"{LIBRARY} kernels/camera kernels/view gst/pm2d",
    "gst/results":            f"{LIBRARY} gst/lines",

    "gst/tools":              f"{LIBRARY} gst/tools/cli",
    "gst/tools/calibrate":    f"{LIBRARY} kernels/calib kernels/calib/calibrator kernels/camera"
                              " gst/csv gst/imageio gst/tools/cli gst/tools/vision",
    "gst/tools/cli":          LIBRARY,
    "gst/tools/detector":     f"{LIBRARY} kernels/view gst/tools/cli",
    "gst/tools/vision":       f"{LIBRARY} kernels/camera gst/imageio gst/lines gst/tools/cli",
}  # fmt: skip

MAX_FILES = 30
SOURCE_SUFFIXES = {".c", ".h", ".cu", ".cuh", ".orc"}
UMBRELLA_HEADER = Path("kernels/public/reticle/reticle.h")
INCLUDE_PATHS = {
    "kernels": ["kernels", "kernels/public"],
    "gst": ["gst", "gst/public", "kernels", "kernels/public"],
}
# Other folders include from these, by path. The other folders of gst/ are plugins or the command.
SHARED_GST_FOLDERS = {
    "gst/base",
    "gst/csv",
    "gst/frameio",
    "gst/imageio",
    "gst/lines",
    "gst/memory",
    "gst/meta",
    "gst/public/reticle",
}
GLIB_HEADER = re.compile(r"(glib|gobject|gmodule|gio|gdk-pixbuf|gst)[-/.]")
# An #include, or a macro that names a header for a later `#include MACRO`.
INCLUDE = re.compile(r'\s*#\s*(?:include|define\s+\w+)\s*(["<])([^">]+\.(?:c|h|cu|cuh))[">]')


@dataclass(frozen=True)
class Include:
    source: Path
    line: int
    name: str  # as written
    is_quoted: bool
    target: Path | None  # None if the header is not one of the project's sources


def folder_of(path: Path) -> str:
    return path.parent.as_posix()


def module_of(path: Path, installed: set[Path]) -> str:
    is_pair = path.suffix in {".c", ".h"} and path not in installed
    return str(path.with_suffix("") if is_pair else path)


def find_sources(root: Path) -> set[Path]:
    paths = (path for top in INCLUDE_PATHS for path in (root / top).rglob("*"))
    return {path.relative_to(root) for path in paths if path.suffix in SOURCE_SUFFIXES}


def read_includes(root: Path, source: Path, sources: set[Path]) -> Iterator[Include]:
    """Yield the file's includes, each resolved as the compiler would resolve it."""
    lines = (root / source).read_text(encoding="utf-8").splitlines()
    for number, line in enumerate(lines, 1):
        if match := INCLUDE.match(line):
            is_quoted, name = match[1] == '"', match[2]
            folders = [folder_of(source)] if is_quoted else []
            folders += INCLUDE_PATHS[source.parts[0]]
            candidates = (Path(os.path.normpath(f"{folder}/{name}")) for folder in folders)
            target = next((path for path in candidates if path in sources), None)
            yield Include(source, number, name, is_quoted, target)


def check_folders(sources: set[Path], table: dict[str, str]) -> Iterator[str]:
    sizes = Counter(folder_of(source) for source in sources)
    for folder, size in sorted(sizes.items()):
        if folder not in table:
            yield f"{folder}: the folder has no row in the table of tests/layout.py"
        if size > MAX_FILES:
            yield f"{folder}: {size} source files are more than {MAX_FILES}; split the folder"
    for folder in sorted(table.keys() - sizes.keys()):
        yield f"{folder}: the folder has a row in the table of tests/layout.py, but no sources"


def check_include(
    include: Include, allowed: list[str], installed: set[Path], generated: set[str]
) -> str | None:
    """Return what is wrong with the include, if anything."""
    folder = folder_of(include.source)
    if include.target is None:
        if folder.startswith("kernels") and GLIB_HEADER.match(include.name):
            return f"the kernels may not use GLib or GStreamer, as {include.name} does"
        if include.is_quoted and Path(include.name).name not in generated:
            return f"{include.name} is not on the include path of {folder}"
        return None
    if folder_of(include.target) == folder:
        if folder.startswith("gst") and folder not in SHARED_GST_FOLDERS and "/" in include.name:
            return f'include a header of the same folder by its bare name, "{include.target.name}"'
        return None
    if folder_of(include.target) in allowed:
        return None
    if INSTALLED in allowed and include.target in installed:
        return None
    return f"{folder} may not include {include.target}"


def check_circles(includes: list[Include], installed: set[Path]) -> Iterator[str]:
    """Yield circles until none is left. Each is cut at one include before the next is sought."""
    graph: dict[str, dict[str, Include]] = {}
    for include in includes:
        user = module_of(include.source, installed)
        if include.target and (used := module_of(include.target, installed)) != user:
            graph.setdefault(user, {}).setdefault(used, include)
    while True:
        try:
            graphlib.TopologicalSorter(graph).prepare()
            return
        except graphlib.CycleError as error:
            # graphlib lists each module before the one that includes it.
            circle = error.args[1][::-1]
        cut = graph[circle[0]].pop(circle[1])
        yield f"{cut.source}:{cut.line}: includes form a circle: {' -> '.join(circle)}"


def check(root: Path, table: dict[str, str]) -> Iterator[str]:
    """Yield a message for each broken rule."""
    sources = find_sources(root)
    includes = [each for path in sorted(sources) for each in read_includes(root, path, sources)]
    installed = {each.target for each in includes if each.source == UMBRELLA_HEADER and each.target}
    # meson writes config.h, and orcc writes a header for each ORC program.
    generated = {"config.h"} | {f"{path.stem}.h" for path in sources if path.suffix == ".orc"}

    yield from check_folders(sources, table)
    for include in includes:
        allowed = table.get(folder_of(include.source))
        if allowed is None:
            continue
        if problem := check_include(include, allowed.split(), installed, generated):
            yield f"{include.source}:{include.line}: {problem}"
    yield from check_circles(includes, installed)


def main() -> int:
    problems = list(check(Path(__file__).resolve().parents[1], MAY_INCLUDE))
    for problem in problems:
        print(problem)
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
