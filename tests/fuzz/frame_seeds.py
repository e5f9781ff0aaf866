"""The first inputs of the fuzzer of frame files: small files of every format and kind of header."""

import bz2
import gzip
import zlib
from collections.abc import Iterator

import numpy as np

from kit import frame_files as files


def frames() -> Iterator[bytes]:
    signed = (np.random.default_rng(1).exponential(3, (9, 14)) ** 4 - 2).astype("i4")
    unsigned = signed.astype(">u2")
    yield files.cbf(signed)
    yield files.cbf(signed.astype("i8"), files.PILATUS_HEADER)
    yield files.cbf(signed.astype("u2"), files.imgcif_items(signed, 10, "decreasing"))
    yield files.cbf(signed.astype("f4"), "", "x-CBF_NONE")
    yield files.tiff(signed, description=files.PILATUS_HEADER, rowsperstrip=4)
    yield files.tiff(signed.astype("i8"), tile=(16, 16), compression="zlib", bigtiff=True)
    yield files.tiff(signed > 9)
    yield files.marccd(unsigned, (0.5, 0.4))
    yield files.edf(signed, Center_1=3, PSize_1="1_mm", WaveLength=1e-10, Dummy=-9, DDummy=0.1)
    yield files.edf(signed, zlib.compress(signed.tobytes()), Compression="Z")
    general = b"{\nEDF_DataFormatVersion = 2.42 ;\n}\n"
    variances = files.edf(unsigned, EDF_DataBlockID="1.Image.Error", EDF_BinarySize=unsigned.nbytes)
    yield general + files.edf(unsigned) + variances
    yield files.smv(unsigned, **files.ADSC_KEYWORDS)
    yield files.smv(unsigned, **files.DTREK_KEYWORDS)
    yield files.npy(np.asfortranarray(signed.astype("i8")))
    yield gzip.compress(files.npy(signed), mtime=0)
    yield bz2.compress(files.npy(signed))
    yield b"run_0009.cbf\nrun_0011.cbf.gz\nrun_10.cbf\nrun_9.cbf.bz2\na/1/b.001\na/1/b.002"
