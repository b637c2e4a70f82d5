"""Loads librowkit.so, and with it CUDA's libraries."""

import ctypes
from pathlib import Path

_library = ctypes.CDLL(str(Path(__file__).with_name("librowkit.so")))
_library.rowkit_libraries.restype = ctypes.c_char_p

libraries: str = _library.rowkit_libraries().decode()
