"""Writes a run in a random legal layout, and compares what hdf5src reads with what h5py reads.

RETICLE_TEST_LAYOUTS sets the number of layouts. Each test's name has its seed.
"""

import itertools
import math
import os
import random
from pathlib import Path

import h5py
import numpy as np
import pytest

from support import run
from support.runs import write_stack

N_LAYOUTS = int(os.environ.get("RETICLE_TEST_LAYOUTS", "50"))
READ = (
    "hdf5src location={path} ! tee name=t t. ! queue ! bslz4decode ! fdsink "
    "t. ! queue ! hdf5sink location={out}"
)
H5PY_FILTERS = [
    {},
    {"compression": "gzip"},
    {"compression": "gzip", "shuffle": True, "fletcher32": True},
    {"fletcher32": True},
    {"shuffle": True},
]


class Layout:
    """One run in a folder, with every choice drawn from a seed."""

    def __init__(self, seed, folder):
        self.random = random.Random(seed)
        self.pixels = np.random.default_rng(seed)
        self.folder = folder
        self.serial = itertools.count()
        self.h5py_can_read = True  # false once a filter is used that h5py may lack
        self.refusal = None  # the cause that hdf5src must give, if it cannot read the run

    def chance(self, probability):
        return self.random.random() < probability

    def name(self, usual):
        return usual if self.chance(0.4) else f"{self.random.choice('az')}{next(self.serial)}"

    def values(self, shape, dtype):
        dtype = np.dtype(dtype)
        if dtype.kind == "f":
            return self.pixels.normal(size=shape).astype(dtype)
        return np.frombuffer(self.pixels.bytes(math.prod(shape) * dtype.itemsize), dtype).reshape(
            shape
        )

    def new_file(self, referrer):
        """Create a file beside `referrer` or in another folder. Return it and a name for it."""
        beside = Path(referrer.filename).parent
        folder = beside / self.random.choice(["", "", "sub", "sub/deeper"])
        folder.mkdir(parents=True, exist_ok=True)
        path = folder / f"file{next(self.serial)}.h5"
        file = h5py.File(path, "w", libver=self.random.choice(["earliest", "latest"]))
        return file, str(path if self.chance(0.2) else path.relative_to(beside))

    def store(self, group, name, array, depth=0):
        """Make `name` in `group` read as `array`, in any way."""
        ways = [self.store_plain] * (1 + depth)
        if depth < 3:
            ways += [self.store_linked, self.store_virtual]
        self.random.choice(ways)(group, name, array, depth + 1)

    def store_plain(self, group, name, array, _depth):
        array = array.astype(array.dtype.newbyteorder(self.random.choice("<<>")))
        chunks = tuple(self.random.randint(1, n) for n in array.shape)
        if self.chance(0.5):
            chunks = (*[1] * (array.ndim - 2), *array.shape[-2:])
        if self.chance(0.2):
            group[name] = array
        elif self.chance(0.02) and self.refusal is not False:
            group.create_dataset(name, data=array, chunks=chunks, compression="lzf")
            self.refusal = "needs HDF5 filter 32000"
        elif self.chance(0.5):
            filters = self.random.choice(H5PY_FILTERS)
            group.create_dataset(name, data=array, chunks=chunks, **filters)
        else:
            codec = self.random.choice(["bslz4"] * 4 + ["bitshuffle", "bszstd", "lz4"])
            write_stack(group, name, array, codec, chunks, shuffle=self.chance(0.2))
            self.h5py_can_read &= codec in ("bslz4", "bitshuffle") and h5py.h5z.filter_avail(32008)

    def store_linked(self, group, name, array, depth):
        other = f"other{next(self.serial)}"
        kind = self.random.choice(["hard", "soft", "relative", "external", "external group"])
        if kind == "hard":
            self.store_plain(group.file, other, array, depth)
            group[name] = group.file[other]
        elif kind == "soft":
            self.store(group.file, other, array, depth)
            group[name] = h5py.SoftLink(f"/{other}")
        elif kind == "relative":
            self.store(group.create_group(other), "values", array, depth)
            group[name] = h5py.SoftLink(f"./{other}//values")
        else:
            file, file_name = self.new_file(group.file)
            with file:
                self.store(file.create_group("a/b"), "values", array, depth)
            if kind == "external":
                group[name] = h5py.ExternalLink(file_name, "a/b/values")
            else:
                group.file[other] = h5py.ExternalLink(file_name, "/a")
                group[name] = h5py.SoftLink(f"/{other}/b/values")

    def pieces(self, shape):
        """Return index expressions that divide an array into one or two parts."""
        axis = self.random.randrange(len(shape))
        before, n = (slice(None),) * axis, shape[axis]
        if n == 1 or self.chance(0.2):
            return [...]
        cut = self.random.randint(1, n - 1)
        parts = [slice(cut), slice(cut, n)]
        if axis < len(shape) - 2 and self.chance(0.7):
            order = self.random.sample(range(n), n)
            listed = [sorted(order[:cut]), sorted(order[cut:])]
            parts = self.random.choice([listed, [slice(0, n, 2), slice(1, n, 2)]])
        return [(*before, part) for part in parts]

    def embed(self, piece):
        """Return a source that holds `piece`, and the index expression that selects it there."""
        if self.chance(0.3):
            piece = piece.reshape(-1, *piece.shape[-2:])
        if self.chance(0.4):
            return piece, ...
        source = self.values([n + 2 for n in piece.shape], piece.dtype).copy()
        where = [slice(k := self.random.randint(0, 2), k + n) for n in piece.shape]
        if piece.ndim > 2 and self.chance(0.5):
            axis = self.random.randrange(piece.ndim - 2)
            where[axis] = sorted(self.random.sample(range(source.shape[axis]), piece.shape[axis]))
        source[tuple(where)] = piece
        return source, tuple(where)

    def store_virtual(self, group, name, array, depth):
        layout = h5py.VirtualLayout(array.shape, array.dtype)
        pieces = [(where, array[where]) for where in self.pieces(array.shape)]
        if self.chance(0.2):
            # The later mappings overlap this one, and hide all of it.
            group.file[hidden := f"hidden{next(self.serial)}"] = self.values(
                array.shape, array.dtype
            )
            layout[...] = h5py.VirtualSource(".", hidden, array.shape)
        for where, piece in pieces:
            source, part = self.embed(piece)
            path = f"source{next(self.serial)}"
            if self.chance(0.3):
                self.store(group.file, path, source, depth)
                file_name = "."
            else:
                file, file_name = self.new_file(group.file)
                with file:
                    self.store(file, path, source, depth)
            layout[where] = h5py.VirtualSource(file_name, path, source.shape)[part]
        group.create_virtual_dataset(name, layout)

    def group(self, parent, nexus_class):
        group = parent.create_group(self.name(nexus_class[2:]))
        group.attrs["NX_class"] = self.random.choice([str, np.bytes_])(nexus_class)
        return group

    def write(self):
        """Write master.h5. Return the path of its frames, those frames and their mask."""
        size = self.random.randint(2, 9), self.random.randint(2, 13)
        scan = [self.random.randint(1, 4) for _ in range(self.random.choice([0, 1, 1, 1, 2, 2, 3]))]
        dtype = self.random.choice(["u1", "i1", "u2", "i2", "u4", "i4", "f4", "f8"])
        frames = self.values((*scan, *size), dtype)
        with h5py.File(self.folder / "master.h5", "w") as file:
            entry = self.group(file, "NXentry")
            data = self.group(entry, "NXdata")
            detector = self.group(self.group(entry, "NXinstrument"), "NXdetector")
            signal = self.name("data")
            if self.chance(0.2):
                self.store_plain(data, signal, frames, 0)
                data[signal].attrs["signal"] = self.random.choice([1, "1"])
            else:
                self.store(data, signal, frames)
                data.attrs["signal"] = signal
            if self.chance(0.5):
                file.attrs["default"] = entry.name[1:]
                entry.attrs["default"] = data.name.split("/")[-1]
                rival = entry.create_group("rival")
                rival.attrs.update(NX_class="NXdata", signal="data")
                # A stack takes precedence over a single image, even if that is the default.
                rival["data"] = self.values((2, *size) if scan else size, dtype)

            # An unreadable mask is a warning and no refusal, so masks use only readable filters.
            refusal, self.refusal = self.refusal, False
            mask = np.zeros(size, "u4")
            for name in self.random.sample(["", "_2", "_17"], self.random.randint(1, 2)):
                width = self.random.choice([1, 2, 4, 8])
                bits = self.values(size, f"{self.random.choice('ui')}{width}")
                self.store(detector, f"pixel_mask{name}", bits)
                mask |= bits.view(f"u{width}").astype("u4")
            self.refusal = refusal
            return f"{data.name}/{signal}", frames, mask


@pytest.mark.parametrize("seed", range(N_LAYOUTS))
def test_any_legal_layout_gives_the_frames_of_h5py_or_a_refusal(tmp_path, seed):
    layout = Layout(seed, tmp_path)
    path, frames, mask = layout.write()
    if layout.h5py_can_read:
        with h5py.File(tmp_path / "master.h5") as file:
            np.testing.assert_array_equal(file[path], frames)

    result = run(READ, path=tmp_path / "master.h5", out=tmp_path / "out.h5")
    if layout.refusal:
        assert result.returncode > 0
        assert "master.h5: " in result.stderr.decode()
        assert layout.refusal in result.stderr.decode()
        return
    assert (result.returncode, result.stderr.decode()) == (0, "")
    assert result.stdout == frames.tobytes()
    with h5py.File(tmp_path / "out.h5") as file:
        np.testing.assert_array_equal(file["entry/instrument/detector/pixel_mask"], mask)
