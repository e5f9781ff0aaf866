"""Reads the frames of h5py datasets. Bitshuffle and LZ4 chunks need no HDF5 filter plugin."""

import functools
import itertools
import math
import operator
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ._arrays import Array, check_size, check_type, threads
from ._bitshuffle import with_codec
from ._kernels import ffi, lib
from ._library import CData, DamagedError, Error, call, doubt, prefixed

# An h5py.Dataset. The package does not depend on h5py.
Dataset = Any

SHUFFLE, FLETCHER32, LZ4, BITSHUFFLE = 2, 3, 32004, 32008
# By the bitshuffle filter's fifth parameter.
BITSHUFFLE_PACKINGS = {
    0: lib.RETICLE_PACKING_BITSHUFFLE,
    2: lib.RETICLE_PACKING_BSLZ4,
    3: lib.RETICLE_PACKING_BSZSTD,
}
# Virtual datasets may be nested this deep, as for hdf5src. The limit ends a circle of sources.
MAX_NESTING = 4


def is_dataset(value: object) -> bool:
    h5py = sys.modules.get("h5py")
    return h5py is not None and isinstance(value, h5py.Dataset)


def label_of(dataset: Dataset) -> str:
    return f"{dataset.file.filename}:{dataset.name}"


@dataclass(frozen=True, slots=True)
class Chunk:
    """A frame that is still compressed with bitshuffle + LZ4."""

    data: memoryview
    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    def decode(self, n_threads: int) -> Array:
        packed = ffi.new("ReticlePacked *", [lib.RETICLE_PACKING_BSLZ4])
        return _decode(packed, self.data, self.shape, self.dtype, n_threads)


# None stands for a frame that was never written.
StoredFrame = Chunk | Array | None


def _decode(
    packed: CData, data: memoryview, shape: tuple[int, ...], dtype: np.dtype[Any], n_threads: int
) -> Array:
    packed.n_elements, packed.element_size = math.prod(shape), dtype.itemsize
    stored = ffi.from_buffer(data), len(data)
    call(lib.reticle_packed_check, packed, *stored)
    pixels = np.empty(shape, dtype)
    with_codec(lib.reticle_packed_decode, packed, *stored, ffi.from_buffer(pixels), n_threads)
    return pixels


class _Stack:
    """A dataset that stores its own pixels. All dimensions but the last two count frames."""

    def __init__(self, dataset: Dataset, n_threads: int) -> None:
        self.dataset, self.n_threads = dataset, n_threads
        self.shape: tuple[int, ...] = dataset.shape
        self.chunks: tuple[int, ...] | None = dataset.chunks
        self.dtype = check_type("the dataset", dataset.dtype)
        self.big_endian = not dataset.dtype.isnative
        properties = dataset.id.get_create_plist()
        filters = [properties.get_filter(i) for i in range(properties.get_nfilters())]
        self.filters = [number for number, *_ in filters]
        self.parameters = {number: (*values, 0, 0, 0, 0, 0) for number, _, values, _ in filters}
        self.decodes = bool({LZ4, BITSHUFFLE} & set(self.filters))
        if self.decodes:
            self._check_filters()
        # The chunks at one position along the frames, by their corner.
        self.decoded: dict[tuple[int, ...], Array | None] = {}

    def _check_filters(self) -> None:
        compression = [each for each in self.filters if each != FLETCHER32]
        if compression[:-1] not in ([], [SHUFFLE]) or FLETCHER32 in self.filters[:-1]:
            raise Error(
                f"it has the filters {self.filters}; bitshuffle and LZ4 are supported alone, after "
                "the shuffle filter and before a checksum"
            )
        if BITSHUFFLE in self.filters and self.parameters[BITSHUFFLE][4] not in BITSHUFFLE_PACKINGS:
            raise Error("its bitshuffle filter has a compression other than LZ4, zstd or none")
        if self.dataset.id.get_type().get_precision() != 8 * self.dtype.itemsize:
            raise Error("its compressed pixels do not fill their bytes")

    def _stored(self, corner: tuple[int, ...]) -> tuple[CData, memoryview] | None:
        """Return how a chunk is packed and its bytes, or None if it was never written."""
        try:
            skipped, stored = self.dataset.id.read_direct_chunk(corner)
        except (OSError, RuntimeError, ValueError):
            if self._is_written(corner):
                raise
            return None
        applied = [each for bit, each in enumerate(self.filters) if not skipped >> bit & 1]
        data = memoryview(stored)
        if FLETCHER32 in applied:
            data, checksum = data[:-4], int.from_bytes(data[-4:], "little")
            if lib.reticle_fletcher32(ffi.from_buffer(data), len(data)) != checksum:
                raise DamagedError("the chunk's checksum is wrong")
        packed = ffi.new("ReticlePacked *")
        packed.byte_shuffled, packed.big_endian = SHUFFLE in applied, self.big_endian
        if BITSHUFFLE in applied:
            packed.packing = BITSHUFFLE_PACKINGS[self.parameters[BITSHUFFLE][4]]
            packed.block_elements = self.parameters[BITSHUFFLE][3]
        elif LZ4 in applied:
            packed.packing = lib.RETICLE_PACKING_LZ4
        return packed, data

    def _is_written(self, corner: tuple[int, ...]) -> bool:
        return self.dataset.id.get_chunk_info_by_coord(corner).byte_offset is not None

    def _corners(self, index: tuple[int, ...]) -> list[tuple[int, ...]]:
        """Return the corners of the chunks that hold a frame."""
        assert self.chunks
        start = tuple(at - at % size for at, size in zip(index, self.chunks, strict=False))
        rows, columns = (range(0, self.shape[axis], self.chunks[axis]) for axis in (-2, -1))
        return [(*start, y, x) for y in rows for x in columns]

    def _assemble(self, index: tuple[int, ...], corners: list[tuple[int, ...]]) -> Array | None:
        assert self.chunks
        if corners[0] not in self.decoded:
            self.decoded = {}
            for corner in corners:
                stored = self._stored(corner)
                self.decoded[corner] = (
                    _decode(*stored, self.chunks, self.dtype, self.n_threads) if stored else None
                )
        frame = np.empty(self.shape[-2:], self.dtype)
        inside = tuple(at % size for at, size in zip(index, self.chunks, strict=False))
        for (*_, y, x), tile in self.decoded.items():
            if tile is None:
                return None
            place = frame[y : y + self.chunks[-2], x : x + self.chunks[-1]]
            place[...] = tile[inside][: place.shape[0], : place.shape[1]]
        return frame

    def frame(self, index: tuple[int, ...]) -> StoredFrame:
        if not self.decodes:
            if self.chunks and not self._is_whole and not self._has_chunks(index):
                return None
            return np.asarray(self.dataset[index], self.dtype)
        if self.chunks != (*[1] * len(index), *self.shape[-2:]):
            return self._assemble(index, self._corners(index))
        stored = self._stored((*index, 0, 0))
        if not stored:
            return None
        packed, data = stored
        if packed.packing == lib.RETICLE_PACKING_BSLZ4 and not (
            packed.byte_shuffled or packed.big_endian
        ):
            return Chunk(data, self.shape[-2:], self.dtype)
        return _decode(packed, data, self.shape[-2:], self.dtype, self.n_threads)

    def _has_chunks(self, index: tuple[int, ...]) -> bool:
        return all(map(self._is_written, self._corners(index)))

    @functools.cached_property
    def _is_whole(self) -> bool:
        """Whether every chunk was written. Asking for one chunk takes as long as counting all."""
        assert self.chunks
        sides = zip(self.shape, self.chunks, strict=True)
        return bool(self.dataset.id.get_num_chunks() == math.prod(-(-n // c) for n, c in sides))


def _selected_frames(space: Any, shape: tuple[int, ...]) -> Iterator[int] | None:
    """Return the numbers of the whole frames that a mapping selects, or None if it cuts frames."""
    h5s = sys.modules["h5py"].h5s
    if space.get_select_type() == h5s.SEL_ALL:
        return iter(range(math.prod(shape[:-2])))
    if space.get_select_type() != h5s.SEL_HYPERSLABS or not space.is_regular_hyperslab():
        return None
    start, step, count, block = space.get_regular_hyperslab()
    if tuple(map(operator.mul, count, block)) == shape:
        return iter(range(math.prod(shape[:-2])))
    if (len(shape), len(start)) != (3, 3) or any(
        count[axis] * block[axis] != shape[axis] for axis in (1, 2)
    ):
        return None
    if h5s.UNLIMITED in (count[0], block[0]):
        return None
    return (start[0] + i * step[0] + k for i in range(count[0]) for k in range(block[0]))


def _open_source(dataset: Dataset, source: Any) -> Dataset | None:
    """Look for a source at its name if that is absolute, and then beside the file that names it."""
    if source.file_name == ".":
        return dataset.file.get(source.dset_name)
    folder, name = Path(dataset.file.filename).parent, Path(source.file_name)
    for path in folder / name, folder / name.name:
        if path.is_file():
            return sys.modules["h5py"].File(path, "r").get(source.dset_name)
    return None


class _VirtualStack:
    """A virtual dataset, read from its sources.

    HDF5 itself would need the filter plugin, and gives the fill value for a source that is absent.
    """

    def __init__(self, dataset: Dataset, n_threads: int, depth: int) -> None:
        if depth == MAX_NESTING:
            raise Error(f"virtual datasets are nested more than {MAX_NESTING} deep")
        self.shape: tuple[int, ...] = dataset.shape
        self.sources: dict[int, tuple[_Stack | _VirtualStack, int]] = {}
        for mapping in dataset.virtual_sources():
            targets = _selected_frames(mapping.vspace, self.shape)
            source = _open_source(dataset, mapping)
            if targets and source is None:
                continue
            if targets and source is not None and source.shape[-2:] == self.shape[-2:]:
                numbers = _selected_frames(mapping.src_space, source.shape)
                if numbers:
                    stack = _stack_of(source, n_threads, depth + 1)
                    self.sources.update(zip(targets, ((stack, n) for n in numbers), strict=False))
                    continue
            raise Error(
                f"its mapping of {mapping.file_name} is unlimited or is not one of whole frames; "
                "use `reticle fold`, or let HDF5 read the frames with iter(dataset)"
            )

    def frame(self, index: tuple[int, ...]) -> StoredFrame:
        number = int(np.ravel_multi_index(index, self.shape[:-2])) if index else 0
        stack, number = self.sources.get(number, (None, 0))
        if stack is None or number >= math.prod(stack.shape[:-2]):
            return None
        return stack.frame(tuple(map(int, np.unravel_index(number, stack.shape[:-2]))))


def _stack_of(dataset: Dataset, n_threads: int, depth: int = 0) -> _Stack | _VirtualStack:
    if dataset.is_virtual:
        return _VirtualStack(dataset, n_threads, depth)
    return _Stack(dataset, n_threads)


def check_dataset(dataset: Dataset) -> None:
    if not dataset:
        raise Error("the dataset's file is closed")
    label = label_of(dataset)
    if dataset.ndim < 2:
        raise Error(f"{label} has the shape {dataset.shape}, and frames have 2 dimensions: [y, x]")
    check_type(label, dataset.dtype)
    check_size(label, *dataset.shape[-2:])


def stored_frames(dataset: Dataset, n_threads: int) -> Iterator[StoredFrame]:
    """Yield a dataset's frames, and leave those compressed that the fused fold can take."""
    check_dataset(dataset)
    place = label = label_of(dataset)
    if sum(side > 1 for side in dataset.shape[:-2]) > 1:
        doubt(
            f"{label} has the shape {dataset.shape}, and every image in it is taken for a frame; "
            "that is wrong if one dimension counts channels or modules"
        )
    try:
        stack = _stack_of(dataset, n_threads)
        for number, index in enumerate(itertools.product(*map(range, stack.shape[:-2]))):
            place = f"{label}: frame {number}"
            yield stack.frame(index)
    except Error as error:
        raise prefixed(error, place) from None


def read_frames(dataset: Dataset, *, n_threads: int = 0) -> Iterator[Array]:
    """Yield each frame of an h5py dataset as a new array, with no need of a filter plugin.

    The last two dimensions are a frame, and the others count frames. Frames that were never
    written, or whose file is absent, are skipped with a DoubtWarning that gives their numbers.
    """
    if not is_dataset(dataset):
        raise TypeError(f"dataset must be an h5py dataset, not {type(dataset).__name__}")
    check_dataset(dataset)
    return _decoded_frames(dataset, threads(n_threads))


def _decoded_frames(dataset: Dataset, n_threads: int) -> Iterator[Array]:
    runs = itertools.groupby(enumerate(stored_frames(dataset, n_threads)), lambda f: f[1] is None)
    for is_missing, run in runs:
        if is_missing:
            numbers = [number for number, _ in run]
            doubt(f"{label_of(dataset)}: frames {numbers[0]} to {numbers[-1]} are missing")
            continue
        for number, frame in run:
            assert frame is not None
            try:
                yield frame.decode(n_threads) if isinstance(frame, Chunk) else frame
            except Error as error:
                raise prefixed(error, f"{label_of(dataset)}: frame {number}") from None
