"""Gives a trainer a DXF or SVG drawing."""

from collections.abc import Sequence
from pathlib import Path

from ._kernels import ffi, lib
from ._library import CData, Error, FileName, call, create, prefixed


def read_drawing(
    path: FileName, data: bytes, layers: str | Sequence[str] | None, units: str | None
) -> CData:
    is_named_so = Path(path).suffix.lower() in (".dxf", ".svg")
    if not lib.reticle_drawing_format(data, len(data)) and not is_named_so:
        raise Error("it is no model file and no drawing. Give a picture to Model() as an array")
    unit = ffi.new("double *")
    if units:
        try:
            call(lib.reticle_drawing_parse_unit, str(units).encode(), unit)
        except Error as error:
            raise prefixed(error, "drawing_units") from None
    names = layers if isinstance(layers, str) else ",".join(layers or ())
    arguments = data, len(data), names.encode() or ffi.NULL, unit[0]
    return create(lib.reticle_drawing_read, lib.reticle_drawing_free, *arguments)


def set_drawing(trainer: CData, drawing: CData, pixel_size: float, part: int, mirror: bool) -> None:
    if not pixel_size:
        raise Error(
            "a drawing needs a scale; give a calibration that has a plane, or as pixel_size the "
            "millimetres that one pixel shows"
        )
    if part:
        try:
            drawing = create(lib.reticle_drawing_part, lib.reticle_drawing_free, drawing, part - 1)
        except Error as error:
            raise prefixed(error, f"drawing_part={part}") from None
    call(lib.reticle_pm2d_trainer_set_drawing, trainer, drawing, pixel_size, mirror)


def replace_drawing(trainer: CData, pixel_size: float, part: int, mirror: bool) -> None:
    """Apply the arguments that are given to the drawing of a model file, if it has one."""
    matrix = ffi.new("double[6]")
    if (pixel_size or part or mirror) and lib.reticle_pm2d_trainer_drawing_transform(
        trainer, matrix
    ):
        drawing = lib.reticle_pm2d_trainer_drawing(trainer)
        pixel_size = pixel_size or lib.reticle_drawing_unit(drawing) / matrix[0]
        set_drawing(trainer, drawing, pixel_size, part, mirror or matrix[4] > 0)
