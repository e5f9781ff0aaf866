"""The elements' properties, signals and caps, as GStreamer sees them."""

import functools
import re
from collections.abc import Iterator
from typing import Any

import gi

from interface import BUILD

gi.require_version("Gst", "1.0")
from gi.repository import GObject, Gst  # noqa: E402

PLUGINS = ("pm2d", "detector", "hdf5", "frames", "dectris", "mpi", "filters", "results")
# Of the stock base classes' properties, these are part of our contract.
INHERITED = {"num-buffers"}
STOCK_CLASS = re.compile(r"Gst(Object|Element|Base\w+|PushSrc|VideoFilter)$")
ON_GPU = "memory:CUDAMemory"


@functools.cache
def has_cuda() -> bool:
    return "HAVE_CUDA 1" in (BUILD / "config.h").read_text()


def all_of(plugin: str) -> list[Any]:
    Gst.init(None)
    factories = Gst.Registry.get().get_feature_list_by_plugin(f"reticle{plugin}")
    return [
        factory.create(factory.get_name()) for factory in sorted(factories, key=Gst.Object.get_name)
    ]


def properties(element: Any) -> list[Any]:
    """Return the element's own properties, and those of this project's base classes."""
    return [
        spec
        for spec in element.list_properties()
        if not STOCK_CLASS.match(spec.owner_type.name) or spec.name in INHERITED
    ]


def choices(spec: Any) -> dict[int, Any]:
    return spec.enum_class.__enum_values__ if spec.value_type.is_a(GObject.TYPE_ENUM) else {}


def kind(spec: Any) -> str:
    names = {
        "gchararray": "text",
        "gboolean": "boolean",
        "GstValueArray": "array",
        "GstStructure": "structure",
        "GstFraction": "fraction",
    }
    return "enum" if choices(spec) else names.get(spec.value_type.name, spec.value_type.name[1:])


def spelled(value: Any) -> str:
    if isinstance(value, GObject.GEnum):
        return str(value.value_nick)
    if isinstance(value, bool):
        return str(value).lower()
    return "" if value is None else f"{value:g}" if isinstance(value, float) else str(value)


def default(element: Any, spec: Any) -> str:
    # Python can read these kinds of value only with the overrides of gst-python.
    if kind(spec) in ("array", "structure", "fraction"):
        return ""
    return spelled(element.get_property(spec.name))


def access(spec: Any) -> str:
    if not spec.flags & GObject.ParamFlags.WRITABLE:
        return "read-only"
    return "playing" if spec.flags & Gst.PARAM_MUTABLE_PLAYING else "ready"


def signals(element: Any) -> Iterator[str]:
    owner = element.__gtype__
    while not STOCK_CLASS.match(owner.name):
        for name in GObject.signal_list_names(owner):
            query = GObject.signal_query(name, owner)
            arguments = ", ".join(argument.name for argument in query.param_types)
            yield f"{name}({arguments}) -> {query.return_type.name}"
        owner = owner.parent


def media(element: Any) -> Iterator[tuple[str, str, list[str]]]:
    """Yield the pad, the media type with any feature, and the formats."""
    for template in sorted(element.get_pad_template_list(), key=lambda pad: pad.name_template):
        for text in template.get_caps().to_string().split("; "):
            formats = re.search(r"format=\(string\)(\{[^}]*\}|\w+)", text)
            yield (
                template.name_template,
                text.partition(",")[0],
                re.findall(r"\w+", formats[1]) if formats else [],
            )


def property_facts(element: Any, spec: Any) -> Iterator[str]:
    start = f"property {element.name} {spec.name}"
    limits = [spelled(getattr(spec, end, None)) for end in ("minimum", "maximum")]
    yield " ".join(filter(None, [start, kind(spec), access(spec), default(element, spec), *limits]))
    for number, value in choices(spec).items():
        yield f"{start} choice {number} {value.value_nick}"


def facts() -> Iterator[str]:
    for plugin in PLUGINS:
        for element in all_of(plugin):
            yield f"element {element.name} reticle{plugin}"
            yield from (f"signal {element.name} {signal}" for signal in signals(element))
            for pad, name, formats in media(element):
                for one in formats or [""]:
                    yield f"caps {element.name} {pad} {name} {one}".strip()
            for spec in properties(element):
                yield from property_facts(element, spec)
