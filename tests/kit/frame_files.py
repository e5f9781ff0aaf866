"""Makes the bytes of frame files: CBF, TIFF, MarCCD, EDF and SMV, with headers as detectors write.

The tests check these files against fabio, and `tests/dials` their geometry against dxtbx.
"""

import base64
import hashlib
import io
import struct
from typing import Any

import numpy as np
import tifffile

Array = Any

PILATUS_HEADER = """\
# Detector: PILATUS 6M, S/N 60-0001
# 2024-03-01T10:20:30.123
# Pixel_size 172e-6 m x 172e-6 m
# Silicon sensor, thickness 0.000450 m
# Exposure_time 0.0970000 s
# Exposure_period 0.1000000 s
# Tau = 124.0e-09 s
# Count_cutoff 1048500 counts
# Threshold_setting: 6330 eV
# Wavelength 0.97950 A
# Detector_distance 0.25000 m
# Beam_xy (31.50, 12.25) pixels
# Start_angle 0.0000 deg.
# Angle_increment 0.1000 deg.
# Detector_2theta 0.0000 deg.
"""

IMGCIF_HEADER = """\
_diffrn.id D1
_diffrn_data_frame.id FRAME1
_diffrn_data_frame.detector_element_id E1
_diffrn_data_frame.array_id ARRAY1
_diffrn_radiation.diffrn_id D1
_diffrn_radiation.wavelength_id W1
loop_
_diffrn_radiation_wavelength.id
_diffrn_radiation_wavelength.wavelength
W1 0.6889
loop_
_diffrn_detector.diffrn_id _diffrn_detector.id _diffrn_detector.type
_diffrn_detector.number_of_axes
D1 DET 'a CCD' 2
loop_
_diffrn_detector_axis.detector_id _diffrn_detector_axis.axis_id
DET TWO_THETA
DET DET_Z
_diffrn_detector_element.id E1
_diffrn_detector_element.detector_id DET
loop_
_diffrn_scan_axis.axis_id _diffrn_scan_axis.angle_start
_diffrn_scan_axis.angle_increment
_diffrn_scan_axis.displacement_start _diffrn_scan_axis.displacement_increment
TWO_THETA {two_theta} 0 0 0
DET_Z 0 0 160.0 0
loop_
_diffrn_scan_frame.frame_id _diffrn_scan_frame.frame_number
_diffrn_scan_frame.integration_time
FRAME1 1 2.5
loop_
_diffrn_scan_frame_axis.frame_id _diffrn_scan_frame_axis.axis_id
_diffrn_scan_frame_axis.angle
_diffrn_scan_frame_axis.displacement
FRAME1 TWO_THETA {two_theta} 0.0
FRAME1 DET_Z 0.0 160.0 # the distance
loop_
_axis.id _axis.type _axis.equipment _axis.depends_on
_axis.vector[1] _axis.vector[2] _axis.vector[3] _axis.offset[1]
_axis.offset[2] _axis.offset[3]
SOURCE general source . 0 0 1 . . .
TWO_THETA rotation detector . 1 0 0 . . .
DET_Z translation detector TWO_THETA 0 0 -1 0 0 0
ELEMENT_X translation detector DET_Z 1 0 0 -3.0 2.0 0
ELEMENT_Y translation detector ELEMENT_X 0 -1 0 0 0 0
loop_
_array_structure_list.array_id _array_structure_list.index
_array_structure_list.dimension
_array_structure_list.precedence _array_structure_list.direction
_array_structure_list.axis_set_id
ARRAY1 1 {width} 1 increasing ELEMENT_X
ARRAY1 2 {height} 2 {direction} ELEMENT_Y
loop_
_array_structure_list_axis.axis_set_id _array_structure_list_axis.axis_id
_array_structure_list_axis.displacement
_array_structure_list_axis.displacement_increment
ELEMENT_X ELEMENT_X 0.0 0.1
ELEMENT_Y ELEMENT_Y 0.0 0.2
loop_
_array_intensities.array_id _array_intensities.binary_id
_array_intensities.gain
_array_intensities.overload _array_intensities.undefined_value
ARRAY1 1 1.0 60000 -10
_array_data.array_id ARRAY1
_array_data.binary_id 1
"""

ADSC_KEYWORDS = {
    "PIXEL_SIZE": 0.1,
    "DISTANCE": 180,
    "WAVELENGTH": 1.1,
    "TIME": 2,
    "BEAM_CENTER_X": 1.5,
    "BEAM_CENTER_Y": 4,
    "OSC_START": 0,
    "OSC_RANGE": 1,
}

DTREK_KEYWORDS = {
    "DETECTOR_NAMES": "CCD_",
    "CCD_DETECTOR_VECTORS": "1 0 0 0 1 0",
    "CCD_SPATIAL_DISTORTION_INFO": "30.0 20.0 0.09 0.09",
    "CCD_SPATIAL_DISTORTION_VECTORS": "0 -1 -1 0",
    "CCD_GONIO_NUM_VALUES": 3,
    "CCD_GONIO_UNITS": "deg mm mm",
    "CCD_GONIO_VALUES": "1.0 0.18 50.0",
    "CCD_GONIO_VECTORS": "1 0 0  0 1 0  0 0 -1",
    "SOURCE_VECTORS": "0 0 1 0 1 0 1 0 0",
    "SOURCE_WAVELENGTH": "1 1.54178",
    "ROTATION": "0 0.5 0.5 30 1 0 0 100 0 0",
    "SATURATED_VALUE": 60000,
}

EDF_TYPES = {
    "u1": "UnsignedByte",
    "i1": "SignedByte",
    "u2": "UnsignedShort",
    "i2": "SignedShort",
    "u4": "UnsignedInteger",
    "i4": "SignedInteger",
    "i8": "Signed64",
    "f4": "FloatValue",
    "f8": "DoubleValue",
}


def byte_offsets(frame: Array) -> bytes:
    """Return the frame in CBF's byte-offset compression."""
    differences = np.diff(frame.ravel().astype(np.int64), prepend=0)
    size = np.abs(differences)
    # Each row of the table has every escape and every width, and the mask picks what is stored.
    table = np.zeros(len(size), [("1", "i1"), ("2", "<i2"), ("4", "<i4"), ("8", "<i8")])
    for width in 1, 2, 4:
        limit = 1 << (8 * width - 1)
        table[str(width)] = np.where(size < limit, differences, -limit)
    table["8"] = differences
    lengths = np.select([size < 1 << 7, size < 1 << 15, size < 1 << 31], [1, 3, 7], 15)
    kept = np.arange(15, dtype=np.uint8) < lengths.astype(np.uint8)[:, None]
    return table.view(np.uint8).reshape(-1, 15)[kept].tobytes()


def minicbf_items(header: str = PILATUS_HEADER) -> str:
    convention = '_array_data.header_convention "PILATUS_1.2"'
    return f"{convention}\n_array_data.header_contents\n;\n{header};\n"


def imgcif_items(frame: Array, two_theta: float = 0, direction: str = "increasing") -> str:
    height, width = frame.shape
    return IMGCIF_HEADER.format(
        width=width, height=height, two_theta=two_theta, direction=direction
    )


def cbf(frame: Array, items: str | None = None, packing: str = "x-CBF_BYTE_OFFSET") -> bytes:
    """Return a CBF with a PILATUS's header, or with the given items of CIF."""
    data = frame.tobytes() if packing == "x-CBF_NONE" else byte_offsets(frame)
    sign = "unsigned" if frame.dtype.kind == "u" else "signed"
    kind = "real IEEE" if frame.dtype.kind == "f" else "integer"
    text = f"""\
###CBF: VERSION 1.5
data_frame

{minicbf_items() if items is None else items}
_array_data.data
;
--CIF-BINARY-FORMAT-SECTION--
Content-Type: application/octet-stream;
     conversions="{packing}"
Content-Transfer-Encoding: BINARY
X-Binary-Size: {len(data)}
X-Binary-ID: 1
X-Binary-Element-Type: "{sign} {8 * frame.itemsize}-bit {kind}"
X-Binary-Element-Byte-Order: LITTLE_ENDIAN
Content-MD5: {base64.b64encode(hashlib.md5(data).digest()).decode()}
X-Binary-Number-of-Elements: {frame.size}
X-Binary-Size-Fastest-Dimension: {frame.shape[1]}
X-Binary-Size-Second-Dimension: {frame.shape[0]}
X-Binary-Size-Padding: 15

"""
    end = bytes(15) + b"\r\n--CIF-BINARY-FORMAT-SECTION----\r\n;\r\n\r\n"
    return text.replace("\n", "\r\n").encode() + b"\x0c\x1a\x04\xd5" + data + end


def is_big_endian(frame: Array) -> bool:
    return bool(frame.dtype.byteorder == ">")


def edf(frame: Array, data: bytes | None = None, **keywords: object) -> bytes:
    """Return one block of an EDF. `data` takes the place of the frame's bytes."""
    stored = frame.tobytes() if data is None else data
    layout = {
        "HeaderID": "EH:000001:000000:000000",
        "ByteOrder": "HighByteFirst" if is_big_endian(frame) else "LowByteFirst",
        "DataType": EDF_TYPES[frame.dtype.str[1:]],
        "Dim_1": frame.shape[1],
        "Dim_2": frame.shape[0],
        "Size": len(stored),
    }
    lines = "".join(f"{name} = {value} ;\n" for name, value in (layout | keywords).items())
    return ("{\n" + lines).encode().ljust(1022) + b"}\n" + stored


def smv(frame: Array, **keywords: object) -> bytes:
    layout = {
        "HEADER_BYTES": " 1024",
        "DIM": 2,
        "BYTE_ORDER": "big_endian" if is_big_endian(frame) else "little_endian",
        "TYPE": "unsigned_short",
        "SIZE1": frame.shape[1],
        "SIZE2": frame.shape[0],
    }
    lines = "".join(f"{name}={value};\n" for name, value in (layout | keywords).items())
    return ("{\n" + lines + "}\n\f").encode().ljust(1024) + bytes(frame.tobytes())


def tiff(frame: Array, **options: Any) -> bytes:
    """Return a TIFF. The options are those of tifffile."""
    file = io.BytesIO()
    tifffile.imwrite(file, frame, metadata=None, **options)
    return file.getvalue()


def marccd(frame: Array, beam: tuple[float, float]) -> bytes:
    """Return a MarCCD file of 16 bits, 150 mm from the sample, with pixels of 0.08 mm."""
    height, width = frame.shape
    order = ">" if is_big_endian(frame) else "<"
    tags = {256: width, 257: height, 258: 16, 259: 1, 262: 1, 273: 4096, 278: height}
    tags |= {279: frame.nbytes, 34710: 1024}
    header = bytearray(4096)
    header[:4] = b"MM\0*" if is_big_endian(frame) else b"II*\0"
    struct.pack_into(order + "IH", header, 4, 8, len(tags))
    for index, (tag, value) in enumerate(tags.items()):
        struct.pack_into(order + "HHII", header, 10 + 12 * index, tag, 4, 1, value)
    fields = {1104: width, 1108: height, 1112: 2, 1128: 65535, 1136: 1, 1664: 150_000}
    fields |= {1668: round(beam[0] * 1000), 1672: round(beam[1] * 1000), 1680: 1500}
    fields |= {1796: 80_000, 1800: 80_000, 1932: 97_950}
    for offset, value in fields.items():
        struct.pack_into(order + "i", header, offset, value)
    header[2368:2383] = b"030110202024.30"
    return bytes(header + frame.tobytes())


def npy(frame: Array) -> bytes:
    file = io.BytesIO()
    np.save(file, frame)
    return file.getvalue()
