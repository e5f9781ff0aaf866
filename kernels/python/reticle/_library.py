"""Calls into the kernels: errors, warnings, the life of handles, and checks of plain arguments.

cffi releases the GIL during every call.
"""

import math
import numbers
import operator
import os
import stat
import sys
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Generic, TypeVar

from ._kernels import ffi, lib

T = TypeVar("T")
FileName = str | os.PathLike[str]
# A cffi object: a pointer, a struct or an array.
CData = Any

MAX_INT = 2**31 - 1
# In pixels. It keeps a rectangle's far edge within a C int.
MAX_COORDINATE = 10**9

# A ReticleError has 2 KiB, which would be cleared for every call if it were not reused.
_idle_errors: list[CData] = []


class Error(ValueError):
    """An argument, an array or a file that the kernels cannot use. The message names the cause."""

    __module__ = "reticle"


class DamagedError(Error):
    """Data that is cut off, corrupt, or not what it was announced to be."""

    __module__ = "reticle"


class DoubtWarning(UserWarning):
    """A result may be wrong or incomplete. The message says why."""

    __module__ = "reticle"


def text_of(string: CData) -> str:
    return str(ffi.string(string).decode(errors="replace"))


def exception_of(error: CData) -> Exception:
    kinds = {lib.RETICLE_ERROR_NO_MEMORY: MemoryError, lib.RETICLE_ERROR_DAMAGED: DamagedError}
    return kinds.get(error.code, Error)(text_of(error.message))


def call(function: Callable[..., Any], *arguments: object) -> Any:
    """Call a kernel whose last argument is a ReticleError, and raise that error if it fails."""
    try:
        error = _idle_errors.pop()
    except IndexError:
        error = ffi.new("ReticleError *")
    result = function(*arguments, error)
    if not result:
        raise exception_of(error)
    _idle_errors.append(error)
    return result


def create(function: Callable[..., Any], free: Callable[..., Any], *arguments: object) -> CData:
    """Make a handle, which is freed with its last reference."""
    return ffi.gc(call(function, *arguments), free)


def prefixed(error: Error, context: str) -> Error:
    """Return the error with a file's name or a frame's number in front of its message."""
    return type(error)(f"{context}: {error}")


def doubt(message: str) -> None:
    """Warn at the line of the first caller outside this package."""
    level, frame = 1, sys._getframe()
    while frame.f_back and frame.f_globals.get("__package__") == __package__:
        level, frame = level + 1, frame.f_back
    warnings.warn(message, DoubtWarning, stacklevel=level)


class Pool(Generic[T]):
    """Idle handles of a kind that only one thread at a time may use.

    A thread takes one out for the length of a call, and makes another if there is none. So threads
    never wait for each other, and there is no lock that a fork() could leave held.
    """

    def __init__(self) -> None:
        self._idle: list[T] = []

    def __reduce__(self) -> tuple[Any, ...]:
        return Pool, ()

    def take(self) -> T | None:
        try:
            return self._idle.pop()
        except IndexError:
            return None

    def put_back(self, handle: T) -> None:
        self._idle.append(handle)


def number(name: str, value: Any, low: float = -math.inf, high: float = math.inf) -> float:
    if not isinstance(value, (float, int, numbers.Real)):
        raise TypeError(f"{name} must be a number, not {type(value).__name__}")
    if not low <= float(value) <= high:
        raise Error(f"{name}={value} is outside its range of {low:g} to {high:g}")
    return float(value)


def number_or_nan(name: str, value: Any) -> float:
    """The kernels take NaN for a number that is not given."""
    return math.nan if value is None else number(name, value)


def integer(name: str, value: Any, low: int = 0, high: int = MAX_INT) -> int:
    try:
        whole = operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be an integer, not {type(value).__name__}") from None
    if not low <= whole <= high:
        raise Error(f"{name}={whole} is outside its range of {low} to {high}")
    return whole


def choice(name: str, value: Any, choices: Mapping[str, T]) -> T:
    if not isinstance(value, str) or value not in choices:
        raise Error(f"{name}={value!r} is not one of {', '.join(choices)}")
    return choices[value]


def items(name: str, value: Any, *fields: str) -> Sequence[Any]:
    if isinstance(value, str) or not hasattr(value, "__len__") or len(value) != len(fields):
        raise Error(f"{name}={value!r} is not ({', '.join(fields)})")
    return tuple(value)


def point(name: str, value: Any) -> tuple[float, float]:
    x, y = items(name, value, "x", "y")
    return number(name, x), number(name, y)


def rectangle(name: str, value: Any) -> tuple[int, ...]:
    """Return the members of a ReticleRect, which is empty for None."""
    if value is None:
        return 0, 0, 0, 0
    fields = {"x": -MAX_COORDINATE, "y": -MAX_COORDINATE, "width": 1, "height": 1}
    return tuple(
        integer(f"{name}'s {field}", each, low, MAX_COORDINATE)
        for (field, low), each in zip(fields.items(), items(name, value, *fields), strict=True)
    )


def read_file(path: FileName, max_size: int) -> bytes:
    """Read a regular file. A pipe or a device could block, or never end."""
    status = Path(path).stat()
    if not stat.S_ISREG(status.st_mode):
        raise Error("it is not a regular file")
    if status.st_size > max_size:
        raise Error(f"it has {status.st_size} bytes, and such a file has at most {max_size}")
    return Path(path).read_bytes()


def write_file(path: FileName, data: bytes) -> None:
    """Write a file whole or not at all."""
    target = Path(path).resolve()
    partial = target.with_name(f".reticle-{os.urandom(6).hex()}")
    try:
        with partial.open("xb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    except OSError as error:
        partial.unlink(missing_ok=True)
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
