"""Finds the beam stop's shadow and makes a projection's mask, as shadowfind does."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._arrays import pointer_to, threads
from ._folding import Projection, ProjectionView
from ._kernels import ffi, lib
from ._library import Error, call, create, doubt, integer, number, number_or_nan, text_of
from ._readings import Masks

# The bit of an NXmx mask under which the pixels of `mask` are rejected. NXmx leaves it undefined.
MASK_BIT = 1 << 9


@dataclass(frozen=True, eq=False)
class Shadow:
    """A projection's mask, and the beam stop's shadow in it."""

    mask: NDArray[np.bool_] = field(repr=False)
    """True at the pixels to leave out, as pyFAI wants it: shadow, gaps, and bad and hot pixels."""
    shadow: NDArray[np.bool_] = field(repr=False)
    """True in the shadow alone, without the margin."""
    pixels: int
    """The number of pixels in the shadow."""
    beam_x: float
    """The beam centre's column that the data shows, whether or not one was given."""
    beam_y: float
    """The beam centre's row."""
    offset: float
    """What a pixel reads in one frame with no photons, as given or as estimated."""
    gain: float
    """What one photon adds to a reading, as given or as estimated."""
    masked: dict[str, int]
    """The mask's `pixels`, and how many are `bad`, `shadow`, `hot`, `stuck` and `noisy`.

    The last two are found only in a projection that has a variance.
    """
    doubt: str | None
    """Why the shadow may be wrong, or None."""


def find_shadow(
    projection: Projection,
    *,
    beam_x: float | None = None,
    beam_y: float | None = None,
    max_transmission: float = lib.RETICLE_SHADOW_DEFAULT_MAX_TRANSMISSION,
    margin: int = 0,
    offset: float | None = None,
    gain: float | None = None,
    mask: ArrayLike | None = None,
    pixel_mask: ArrayLike | None = None,
    n_threads: int = 0,
) -> Shadow:
    """Find the shadow of the beam stop and its holder, and mask it with the gaps and bad pixels.

    The beam centre is in pixels, and `pixel_mask` is the detector's NXmx mask. Both are by default
    the projection's. The centre, `offset` and `gain` are estimated if they are not known. An object
    that lets more than `max_transmission` of the background through is not masked. `margin` is how
    far the mask reaches past the shadow, in pixels. `mask` is not 0 at further pixels to ignore and
    to mask.

    If the shadow may be wrong, the result's `doubt` and a DoubtWarning say why.
    """
    view, n_threads = ProjectionView(projection), threads(n_threads)
    margin = integer("margin", margin, 0, lib.RETICLE_MASK_MAX_MARGIN)
    if (beam_x is None) != (beam_y is None):
        raise Error("give both beam_x and beam_y, or neither")
    given = (beam_x, beam_y) if beam_x is not None else projection.beam or (0, 0)
    x, y = number("beam_x", given[0]), number("beam_y", given[1])
    masks = Masks(mask, projection.pixel_mask if pixel_mask is None else pixel_mask)
    masks.check_size(view.shape)
    rejected = masks.pixel_mask
    if masks.mask is not None:
        rejected = np.zeros(view.shape, np.uint32) if rejected is None else rejected
        rejected[masks.mask] |= MASK_BIT
    words = pointer_to("uint32_t", rejected)

    finder = create(lib.reticle_shadow_finder_new, lib.reticle_shadow_finder_free)
    fraction = number("max_transmission", max_transmission, 0, 1)
    call(lib.reticle_shadow_finder_set_max_transmission, finder, fraction)
    call(lib.reticle_shadow_finder_set_offset, finder, number_or_nan("offset", offset))
    call(lib.reticle_shadow_finder_set_gain, finder, number_or_nan("gain", gain))
    # A centre of (0, 0) is what an unconfigured detector reports, so it counts as unknown.
    hints = ffi.new("ReticleShadowHints *", (bool(x or y), x, y, words))
    shadow, whole = np.empty(view.shape, bool), np.empty(view.shape, bool)
    marks, found = pointer_to("uint8_t", shadow), ffi.new("ReticleShadow *")
    call(lib.reticle_shadow_finder_find, finder, view.pointer, hints, marks, found, n_threads)

    maker = create(lib.reticle_mask_maker_new, lib.reticle_mask_maker_free)
    lib.reticle_mask_maker_set_pixel_mask(maker, words)
    lib.reticle_mask_maker_set_squares(maker, pointer_to("uint8_t", view.squares))
    call(lib.reticle_mask_maker_set_shadow, maker, marks, margin)
    call(lib.reticle_mask_make, maker, view.pointer, pointer_to("uint8_t", whole), n_threads)
    causes = {
        "bad": lib.RETICLE_MASKED_BAD,
        "shadow": lib.RETICLE_MASKED_SHADOW,
        "hot": lib.RETICLE_MASKED_HOT,
    }
    if view.squares is not None:
        causes |= {"stuck": lib.RETICLE_MASKED_STUCK, "noisy": lib.RETICLE_MASKED_NOISY}
    masked = {name: lib.reticle_mask_count(maker, cause) for name, cause in causes.items()}

    beam, response = ffi.new("double[2]"), ffi.new("double[2]")
    lib.reticle_shadow_finder_get_estimated_beam(finder, beam, beam + 1)
    lib.reticle_shadow_finder_get_response(finder, response, response + 1)
    doubts = lib.reticle_shadow_finder_describe_doubts(finder)
    if doubts:
        doubt(f"the shadow may be wrong: {text_of(doubts)}")
    return Shadow(
        mask=whole,
        shadow=shadow,
        pixels=found.n_pixels,
        beam_x=round(beam[0], 1),
        beam_y=round(beam[1], 1),
        offset=float(f"{response[0]:.4g}") if offset is None else response[0],
        gain=float(f"{response[1]:.4g}") if gain is None else response[1],
        masked={"pixels": sum(masked.values()), **masked},
        doubt=text_of(doubts) if doubts else None,
    )
