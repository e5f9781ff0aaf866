"""Folds frames into a projection, as framefold does."""

import dataclasses
import itertools
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._arrays import (
    FORMATS,
    Array,
    address_of,
    as_array,
    as_plane,
    check_type,
    is_viewable,
    members_of,
    pointer_to,
    threads,
)
from ._datasets import (
    Chunk,
    Dataset,
    StoredFrame,
    check_dataset,
    is_dataset,
    label_of,
    stored_frames,
)
from ._kernels import ffi, lib
from ._library import CData, DamagedError, Error, call, create, doubt, prefixed
from ._nexus import Detector, data_group, datasets_in, is_group, stated_sentinel
from ._readings import Readings, Sentinel, check_unchanged

# One pass over the projection folds this many frames, or fewer if they have more than BATCH_BYTES.
# The numbers are framefold's.
BATCH, COMPRESSED_BATCH = lib.RETICLE_PYTHON_BATCH, 60
BATCH_BYTES = 384 << 20
# An array is folded in calls of this many frames, between which Python can handle Ctrl-C.
FRAMES_PER_CALL = 8 * BATCH


@dataclass(frozen=True, eq=False)
class Projection:
    """Each pixel's sum, maximum and count of valid readings over many frames.

    fold() makes one. So does Projection(sum, max, count), from the planes of a projection file.
    """

    sum: Array = field(repr=False)
    """Of int64, or of float64 for floating-point frames."""
    max: Array = field(repr=False)
    """Of the frames' type. Where the count is 0, it is that type's smallest value, or -inf."""
    count: NDArray[np.uint32] = field(repr=False)
    """The number of frames in which the pixel had a reading."""
    frames: int = 0
    """The number of frames that were folded."""
    missing: int = 0
    """The number of a dataset's frames that were never written, or whose file is absent."""
    overloads: int = 0
    """The number of values that were left out for being above the valid range."""
    variance: NDArray[np.float64] | None = field(default=None, repr=False)
    """With fold(variance=True), what numpy.var() gives of each pixel's readings."""
    beam: tuple[float, float] | None = field(default=None, repr=False)
    """The beam centre's (x, y) in pixels, if the frames' file states it."""
    pixel_mask: NDArray[np.uint32] | None = field(default=None, repr=False)
    """The detector's NXmx mask, if the frames' file has one."""
    _squares: Array | None = field(default=None, repr=False)

    @property
    def mean(self) -> NDArray[np.float64]:
        """The sum over the count, which is NaN where the count is 0."""
        mean = np.full(self.sum.shape, np.nan)
        np.divide(self.sum, self.count, out=mean, where=self.count > 0)
        return mean


class ProjectionView:
    """A ReticleProjection, with the arrays that it points into."""

    def __init__(self, projection: Projection) -> None:
        if not isinstance(projection, Projection):
            raise TypeError(
                f"projection must be a Projection, not {type(projection).__name__}; use fold()"
            )
        self.max = np.ascontiguousarray(as_plane("the projection's max", projection.max))
        self.shape, self.dtype = self.max.shape, self.max.dtype
        self.sum = self._plane(
            "sum", projection.sum, "float64" if self.dtype.kind == "f" else "int64"
        )
        self.count = self._plane("count", projection.count, "uint32")
        height, width = self.shape
        layout = width, height, FORMATS[self.dtype]
        planes = pointer_to("int64_t", self.sum), pointer_to("uint32_t", self.count)
        self.pointer = ffi.new("ReticleProjection *", (*planes, address_of(self.max), *layout))
        self.squares = projection._squares
        if self.squares is not None and self.squares.nbytes != lib.reticle_squares_size(*layout):
            self.squares = None

    def _plane(self, name: str, value: Array, dtype: str) -> Array:
        plane = as_array(f"the projection's {name}", value)
        if plane.dtype.newbyteorder("=") != dtype:
            raise TypeError(
                f"the projection's {name} has the type {plane.dtype}, and must have {dtype}"
            )
        if plane.shape != self.shape:
            raise Error(
                f"the projection's {name} has the shape {plane.shape}, and its max has {self.shape}"
            )
        return np.require(plane, dtype, ["C", "A"])


class _Fold:
    """An open projection, with the frames that wait for their batch."""

    def __init__(
        self, first: Chunk | Array, readings: Readings, variance: bool, n_threads: int
    ) -> None:
        self.layout, self.n_threads = (first.shape, first.dtype), n_threads
        pixels = first if isinstance(first, np.ndarray) else None
        if isinstance(first, Chunk) and readings.needs_pixels(first.dtype):
            pixels = first.decode(n_threads)
        self.range = readings.range_for(first.dtype, pixels)
        self.planes: list[Array] = []
        self.chunks: list[tuple[str, CData]] = []
        self.chunk_bytes = 0
        self.fused: CData = None
        self.copies: Array | None = None
        self.batch = min(BATCH, max(BATCH_BYTES // (first.dtype.itemsize * _size(first)), 1))

        self.size = first.shape[1], first.shape[0], FORMATS[first.dtype]
        self.block = _aligned(lib.reticle_projection_size(*self.size))
        self.squares = _aligned(lib.reticle_squares_size(*self.size)) if variance else None
        self.fold = call(lib.reticle_fold_new, address_of(self.block), *self.size)

    def __enter__(self) -> "_Fold":
        return self

    def __exit__(self, *_: object) -> None:
        lib.reticle_fold_finish(self.fold)

    def start(self) -> None:
        call(lib.reticle_fold_set_valid_range, self.fold, self.range.min, self.range.max)
        if self.squares is not None:
            call(lib.reticle_fold_keep_squares, self.fold, address_of(self.squares))

    def add_plane(self, plane: Array, *, may_change: bool) -> None:
        """`may_change` is for an iterator's frame: a camera's may refill one array each time."""
        self.fold_chunks()
        if may_change:
            if self.copies is None:
                self.copies = np.empty((self.batch, *plane.shape), plane.dtype)
            self.copies[len(self.planes)] = plane
            plane = self.copies[len(self.planes)]
        self.planes.append(plane)
        if len(self.planes) == self.batch:
            self.fold_planes()

    def add_stack(self, stack: Array) -> None:
        """Fold frames that as_plane() would not copy, with no step in Python for each."""
        for start in range(0, len(stack), FRAMES_PER_CALL):
            frames = (
                members_of(stack[start]),
                stack.strides[0],
                min(len(stack) - start, FRAMES_PER_CALL),
            )
            call(
                lib.reticle_python_fold_stack,
                self.fold,
                *frames,
                self.range.sentinel,
                self.n_threads,
            )

    def add(self, place: str, frame: Chunk | Array, may_change: bool) -> None:
        try:
            check_unchanged((frame.shape, frame.dtype), self.layout)
        except Error as error:
            raise prefixed(error, place) from None
        if isinstance(frame, Chunk):
            self.add_chunk(frame, place)
        else:
            self.add_plane(frame, may_change=may_change)

    def add_chunk(self, chunk: Chunk, place: str) -> None:
        self.fold_planes()
        self.fused = self.fused or create(lib.reticle_fused_new, lib.reticle_fused_free)
        data = ffi.from_buffer(chunk.data)
        try:
            call(
                lib.reticle_fused_add,
                self.fused,
                data,
                len(data),
                _size(chunk),
                chunk.dtype.itemsize,
            )
        except Error as error:
            raise prefixed(error, place) from None
        self.chunks.append((place, data))
        self.chunk_bytes += len(data)
        if len(self.chunks) == COMPRESSED_BATCH or self.chunk_bytes >= BATCH_BYTES:
            self.fold_chunks()

    def fold_planes(self) -> None:
        if self.planes:
            images = ffi.new("ReticleImage[]", [members_of(plane) for plane in self.planes])
            sentinel = self.range.sentinel
            call(lib.reticle_fold_add, self.fold, images, len(images), sentinel, self.n_threads)
            self.planes = []

    def fold_chunks(self) -> None:
        if not self.chunks:
            return
        culprit, sentinel = ffi.new("int *"), self.range.sentinel
        try:
            call(lib.reticle_fused_fold, self.fused, self.fold, sentinel, self.n_threads, culprit)
        except Error as error:
            raise prefixed(error, self.chunks[max(culprit[0], 0)][0]) from None
        self.chunks, self.chunk_bytes = [], 0

    def flush(self) -> tuple[int, int]:
        """Fold the frames that wait. Return the numbers of frames and of overloads."""
        self.fold_planes()
        self.fold_chunks()
        return lib.reticle_fold_frames(self.fold), lib.reticle_fold_overloads(self.fold)

    def projection(
        self, frames: int, missing: int, overloads: int, detector: Detector
    ) -> Projection:
        """View the block, once the fold is finished."""
        shape, dtype = self.layout
        start = address_of(self.block)
        view = lib.reticle_projection_view(start, *self.size)

        def plane(pointer: CData, plane_type: Any) -> Array:
            offset = ffi.cast("uint8_t *", pointer) - start
            return np.ndarray(shape, plane_type, self.block.data, offset)

        variance = None
        if self.squares is not None:
            variance = np.empty(shape)
            lib.reticle_projection_variances(
                *(ffi.addressof(view), address_of(self.squares)),
                *(0, variance.size, pointer_to("double", variance)),
            )
        return Projection(
            sum=plane(view.sum, np.float64 if dtype.kind == "f" else np.int64),
            max=plane(view.max, dtype),
            count=plane(view.count, np.uint32),
            frames=frames,
            missing=missing,
            overloads=overloads,
            variance=variance,
            beam=detector.beam(),
            pixel_mask=detector.pixel_mask(shape),
            _squares=self.squares,
        )


def _size(frame: Chunk | Array) -> int:
    return frame.shape[0] * frame.shape[1]


def _aligned(size: int) -> Array:
    """Return bytes that start on a cache line, as the kernels' own allocations do."""
    block = np.empty(size + lib.RETICLE_ALIGNMENT, np.uint8)
    start = -block.ctypes.data % lib.RETICLE_ALIGNMENT
    return block[start : start + size]


class _Run:
    """The frames of any input of fold()."""

    def __init__(self, source: Any, n_threads: int) -> None:
        self.n_threads, self.missing = n_threads, 0
        self.first_dataset: Dataset | None = None
        self.items: Iterable[Any]
        self.group = data_group(source) if is_group(source) else None
        if self.group is not None:
            self.items = datasets_in(self.group)
        elif is_dataset(source):
            self.items = [source]
        elif isinstance(source, np.ndarray):
            stack = as_array("frames", source)
            if stack.ndim != 3:
                raise Error(
                    f"frames has the shape {stack.shape}, and must have 3 dimensions: [frame, y, x]"
                )
            check_type("frames", stack.dtype)
            self.items = stack
        elif isinstance(source, Iterable) and not isinstance(source, (str, bytes, Mapping)):
            self.items = source
        else:
            raise TypeError(
                "frames must be an array, an iterable of arrays or an h5py dataset, not "
                f"{type(source).__name__}"
            )
        self.is_stored = isinstance(self.items, (np.ndarray, list, tuple))

    def __iter__(self) -> Iterator[tuple[str, Chunk | Array, bool]]:
        """Yield each frame's name for messages, the frame, and whether its pixels may change."""
        for position, item in enumerate(self.items):
            if not is_dataset(item):
                place = f"frame {position}"
                yield place, as_plane(place, item), not self.is_stored
                continue
            check_dataset(item)
            if self.first_dataset is None:
                self.first_dataset = item
            label = label_of(item)
            frame: StoredFrame
            for number, frame in enumerate(stored_frames(item, self.n_threads)):
                if frame is None:
                    self.missing += 1
                else:
                    yield f"{label}: frame {number}", frame, False


def _with_stated_range(readings: Readings, dataset: Dataset | None, detector: Detector) -> Readings:
    """Complete the arguments with what the dataset's file states, as hdf5src does."""
    if dataset is None or readings.sentinel is None:
        return readings
    if readings.sentinel == "auto":
        readings = dataclasses.replace(readings, sentinel=stated_sentinel(dataset))
    low, high = readings.min_valid, readings.max_valid
    low = detector.number("underload_value") if low is None else low
    high = detector.saturation_value() if high is None else high
    if low is not None and high is not None and low > high:
        doubt(
            "the file's underload and saturation values are ignored, because no reading could be "
            "valid with them"
        )
        return readings
    return dataclasses.replace(readings, min_valid=low, max_valid=high)


def fold(
    frames: ArrayLike | Iterable[ArrayLike],
    *,
    min_valid: float | None = None,
    max_valid: float | None = None,
    sentinel: Sentinel = "auto",
    variance: bool = False,
    n_threads: int = 0,
) -> Projection:
    """Fold frames into each pixel's exact sum, maximum and count of valid readings.

    `frames` is an array of the shape [frame, y, x], an h5py dataset, an iterable of frames or of
    datasets, or an h5py file or group that has `data` or `data_000001` and onwards. Bitshuffle +
    LZ4 chunks are decoded and folded in one pass. The file's valid range applies, and its beam
    centre and pixel mask go with the projection.

    These values are no readings: NaN, infinities, those outside `min_valid` to `max_valid`, a
    PILATUS's -1 and -2, and the `sentinel`. "auto" is the largest value of an unsigned type, and
    the smallest of a signed one. With None, only NaN, infinities and the given limits count.

    `variance` adds each pixel's variance. Missing frames and overloads give a DoubtWarning. Raises
    Error if the frames change size or type.
    """
    readings = Readings(min_valid, max_valid, sentinel)
    run = _Run(frames, threads(n_threads))
    stream = iter(run)
    first = next(stream, None)
    if first is None:
        raise Error(
            f"all {run.missing} frames are missing" if run.missing else "there are no frames"
        )
    detector = Detector(run.first_dataset if run.group is None else run.group)
    readings = _with_stated_range(readings, run.first_dataset, detector)
    try:
        opened = _Fold(first[1], readings, variance, run.n_threads)
    except DamagedError as error:
        raise prefixed(error, first[0]) from None
    with opened:
        opened.start()
        if isinstance(run.items, np.ndarray) and is_viewable(run.items):
            opened.add_stack(run.items)
        else:
            for each in itertools.chain([first], stream):
                opened.add(*each)
        n_frames, overloads = opened.flush()
    if run.missing:
        doubt(f"{run.missing} of {run.missing + n_frames} frames are missing from the projection")
    if overloads:
        doubt(
            f"{overloads} overloaded reading{' is' if overloads == 1 else 's are'} above the "
            "saturation value or max_valid, and left out of the projection"
        )
    return opened.projection(n_frames, run.missing, overloads, detector)
