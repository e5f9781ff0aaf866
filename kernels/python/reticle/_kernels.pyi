"""The extension module that generate.py makes: cffi's `ffi`, and the kernels as `lib`."""

from typing import Any

ffi: Any
lib: Any
