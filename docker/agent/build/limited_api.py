"""Makes each object show whether it was compiled with Py_LIMITED_API, wherever that macro was defined.

Python.h reads cpython/object.h only for the full API. With a mark in that header, the compiler does the
observing, and the answer travels in the object: through the cache, static libraries, the link and strip.
`verify` refuses a shared wheel that has the mark, so it is never published.
"""

from __future__ import annotations

import shutil
from pathlib import Path

from ..interpreter import PYTHON
from ..protocol import ROOT, output_of

HEADERS = ROOT / "python-include"  # the compiler's wrapper puts it in place of a part's read-only headers
# src/verify/rules/sharing.cpp looks for this import. A constructor survives --gc-sections and -flto.
MARK = """
#ifndef TEBUILD_FULL_API
#define TEBUILD_FULL_API
#pragma GCC system_header
extern char tebuild_compiled_without_Py_LIMITED_API __attribute__((weak, visibility("default")));
__attribute__((constructor, used)) static void tebuild_mark_full_api(void) {
  __asm__ __volatile__("" : : "r"(&tebuild_compiled_without_Py_LIMITED_API));
}
#endif
"""


def writable_headers() -> Path:
    if not HEADERS.is_symlink():  # the Python is that of the row's own image
        return Path(output_of(PYTHON, "-c", "import sysconfig; print(sysconfig.get_path('include'))").strip())
    original = HEADERS.resolve()
    HEADERS.unlink()
    shutil.copytree(original, HEADERS)
    return HEADERS


def mark_full_api() -> None:
    header = writable_headers() / "cpython/object.h"
    if header.exists():  # without Python's headers, nothing is compiled against them
        with header.open("a") as file:
            file.write(MARK)
