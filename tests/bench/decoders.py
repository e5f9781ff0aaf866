"""The peers for bitshuffle + LZ4 decoding. Their C functions decode into a reused array."""

import ctypes
import importlib.util
from collections.abc import Callable
from pathlib import Path
from typing import Any

Decoder = Callable[[bytes, Any], None]

HEADER_SIZE = 12
DECTRIS_BSLZ4 = 0
CONDA = "conda/lib/python3.11/site-packages/bitshuffle/ext*.so"


def address(array: Any) -> ctypes.c_void_p:
    return ctypes.c_void_p(array.ctypes.data)


def bitshuffle_in(path: Path) -> Decoder:
    function = ctypes.CDLL(str(path)).bshuf_decompress_lz4

    def decode(chunk: bytes, frame: Any) -> None:
        blocks = ctypes.cast(ctypes.c_char_p(chunk), ctypes.c_void_p).value or 0
        sizes = map(ctypes.c_size_t, (frame.size, frame.itemsize, 0))
        function(ctypes.c_void_p(blocks + HEADER_SIZE), address(frame), *sizes)

    return decode


def dectris_in(path: Path) -> Decoder:
    function = ctypes.CDLL(str(path)).compression_decompress_buffer

    def decode(chunk: bytes, frame: Any) -> None:
        capacity, size, item = map(ctypes.c_size_t, (frame.nbytes, len(chunk), frame.itemsize))
        function(DECTRIS_BSLZ4, address(frame), capacity, chunk, size, item)

    return decode


def installed(build: Path) -> dict[str, Decoder]:
    """Return the decoders that are present. `./run bench` puts all but Debian's in bench-peers."""
    peers, debian = build / "bench-peers", importlib.util.find_spec("bitshuffle.ext")
    places = {
        "dectris-compression": (dectris_in, peers.glob("pypi/dectris/compression*.so")),
        "hdf5plugin": (bitshuffle_in, peers.glob("pypi/hdf5plugin/plugins/libh5bshuf.so")),
        "conda-forge's bitshuffle": (bitshuffle_in, peers.glob(CONDA)),
        "Debian's bitshuffle": (bitshuffle_in, [Path(str(debian and debian.origin))]),
    }
    return {name: wrap(path) for name, (wrap, paths) in places.items() for path in paths}
