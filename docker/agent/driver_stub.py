"""The stub of the GPU driver. A test has no compiler and perhaps no build, so it writes its own."""

from __future__ import annotations

import os
import re
import struct
from collections.abc import Iterable
from pathlib import Path

from .test.probe import stand_ins

SONAME = "libcuda.so.1"
STUB_ERROR = 34  # CUDA_ERROR_STUB_LIBRARY
# Each makes a file with mknod, at the path that follows the code, and returns that error.
CODE = {
    "x86_64": bytes.fromhex(
        "488d3d12000000"  # lea rdi, [rip + 18]
        "bea4810000"  # mov esi, S_IFREG | 0644
        "b885000000"  # mov eax, SYS_mknod
        "0f05"  # syscall
        "b822000000"  # mov eax, 34
        "c3"  # ret
    ),
    "aarch64": struct.pack(
        "<7I",
        0x92800C60,  # mov x0, AT_FDCWD
        0x100000C1,  # adr x1, . + 24
        0x52903482,  # mov w2, S_IFREG | 0644
        0xD2800428,  # mov x8, SYS_mknodat
        0xD4000001,  # svc 0
        0x52800440,  # mov w0, 34
        0xD65F03C0,  # ret
    ),
}


def functions_in(headers: Iterable[Path]) -> list[str]:
    text = "".join(file.read_text(errors="replace") for file in headers)
    declared = set(re.findall(r"CUDAAPI\s+(cu[A-Z]\w+)\s*\(", text))
    versioned = set(re.findall(r"\bcu[A-Z]\w+_v\d\b", text))
    return sorted({name + suffix for name in declared | versioned for suffix in ("", "_ptds", "_ptsz")})


def write(folder: Path, site: Path, arch: str, mark: Path) -> None:
    """Stands in for what the headers in `site` declare. A call of any function creates the file `mark`."""
    folder.mkdir(parents=True, exist_ok=True)
    if names := functions_in(site.glob("nvidia/*/include/cuda*.h")):
        code = CODE[arch] + os.fsencode(mark) + b"\0"
        (folder / SONAME).write_bytes(stand_ins.library(arch, SONAME, names, code))
    for stub in site.glob("nvidia/*/lib/stubs/libnvidia-ml.so"):
        (folder / "libnvidia-ml.so.1").write_bytes(stub.read_bytes())
