"""Stand-ins for libraries that the machine lacks, so that the loader goes on to the other faults.

The test has no compiler, so each is written here. A call of one of its symbols ends with SIGSEGV.
"""

from __future__ import annotations

import os
import struct

MACHINES = {"x86_64": 62, "aarch64": 183}
ET_DYN = 3
PT_LOAD, PT_DYNAMIC, PT_GNU_STACK = 1, 2, 0x6474E551
DT_HASH, DT_STRTAB, DT_SYMTAB, DT_STRSZ, DT_SYMENT, DT_SONAME = 4, 5, 6, 10, 11, 14
READ_WRITE = 6
GLOBAL = 0x10
LARGEST_PAGE = 0x10000
# The offsets of the file's parts. The ELF header and three program headers come first.
DYNAMIC, SYMBOLS, HASH, STRINGS = 232, 344, 392, 412


def library(soname: str, symbol: str) -> bytes:
    """A 64-bit library without code. It defines the symbol, which may be empty, as a block of zeros."""
    strings = b"\0" + os.fsencode(symbol) + b"\0" + os.fsencode(soname) + b"\0"
    size = STRINGS + len(strings)
    zeros = (size + 63) // 64 * 64
    machine = MACHINES[os.uname().machine]
    parts = [struct.pack("<16sHHI8xQ12xHHH6x", b"\x7fELF\2\1\1", ET_DYN, machine, 1, 64, 64, 56, 3)]
    for kind, start, in_file, in_memory, alignment in [
        (PT_LOAD, 0, size, zeros + LARGEST_PAGE, LARGEST_PAGE),
        (PT_DYNAMIC, DYNAMIC, SYMBOLS - DYNAMIC, SYMBOLS - DYNAMIC, 8),
        (PT_GNU_STACK, 0, 0, 0, 16),
    ]:
        parts.append(struct.pack("<II6Q", kind, READ_WRITE, *[start] * 3, in_file, in_memory, alignment))
    dynamic = {DT_HASH: HASH, DT_STRTAB: STRINGS, DT_SYMTAB: SYMBOLS, DT_STRSZ: len(strings), DT_SYMENT: 24}
    dynamic |= {DT_SONAME: strings.index(0, 1) + 1, 0: 0}
    parts += [struct.pack("<QQ", *entry) for entry in dynamic.items()]
    parts.append(struct.pack("<24xIBxHQ8x", 1, GLOBAL, 1, zeros))
    parts.append(struct.pack("<5I", 1, 2, 1, 0, 0))  # one bucket, whose chain is that symbol
    return b"".join([*parts, strings])


def write(folder: str, soname: str = "", symbol: str = "") -> str:
    """Returns a new file, since the loader knows a library by its path and inode."""
    os.makedirs(folder, exist_ok=True)
    file = f"{folder}/{len(os.listdir(folder))}.so"
    with open(file, "wb") as stream:
        stream.write(library(soname or file, symbol))
    return file
