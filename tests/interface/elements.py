"""The elements, as GStreamer sees them."""

import re
from collections.abc import Iterator
from typing import Any

import gi

gi.require_version("Gst", "1.0")
from gi.repository import GObject, Gst  # noqa: E402

PLUGINS = ("pm2d", "detector", "hdf5", "dectris", "mpi", "filters", "results")
# Of the stock base classes' properties, these are part of our contract.
INHERITED = {"num-buffers"}
ON_GPU = "memory:CUDAMemory"


def all_of(plugin: str) -> list[Any]:
    Gst.init(None)
    factories = Gst.Registry.get().get_feature_list_by_plugin(f"reticle{plugin}")
    return [
        factory.create(factory.get_name()) for factory in sorted(factories, key=Gst.Object.get_name)
    ]


def properties(element: Any) -> list[Any]:
    stock = re.compile(r"Gst(Object|Element|Base\w+)$")
    return [
        spec
        for spec in element.list_properties()
        if not stock.match(spec.owner_type.name) or spec.name in INHERITED
    ]


def choices(spec: Any) -> dict[int, Any]:
    return spec.enum_class.__enum_values__ if spec.value_type.is_a(GObject.TYPE_ENUM) else {}


def kind(spec: Any) -> str:
    names = {
        "gchararray": "text",
        "gboolean": "boolean",
        "GstValueArray": "array",
        "GstStructure": "structure",
    }
    return "enum" if choices(spec) else names.get(spec.value_type.name, spec.value_type.name[1:])


def spelled(value: Any) -> str:
    if isinstance(value, GObject.GEnum):
        return str(value.value_nick)
    if isinstance(value, bool):
        return str(value).lower()
    return "" if value is None else f"{value:g}" if isinstance(value, float) else str(value)


def default(element: Any, spec: Any) -> str:
    return "" if kind(spec) in ("array", "structure") else spelled(element.get_property(spec.name))


def access(spec: Any) -> str:
    if not spec.flags & GObject.ParamFlags.WRITABLE:
        return "read-only"
    return "playing" if spec.flags & Gst.PARAM_MUTABLE_PLAYING else "ready"


def signals(element: Any) -> Iterator[str]:
    for name in GObject.signal_list_names(element):
        query = GObject.signal_query(name, element)
        yield (
            f"{name}({', '.join(argument.name for argument in query.param_types)}) -> "
            f"{query.return_type.name}"
        )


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
