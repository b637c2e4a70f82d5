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
READ_WRITE, EXECUTE = 6, 1
GLOBAL, FUNCTION = 0x10, 2
LARGEST_PAGE = 0x10000
# The offsets of the file's first parts. The ELF header and three program headers come before them.
DYNAMIC, SYMBOLS = 232, 344


def hash_table(names: list[bytes]) -> bytes:
    """The table of DT_HASH. Symbols are numbered from 1."""
    buckets, chains = [0] * len(names), [0] * (len(names) + 1)
    for number, name in enumerate(names, 1):
        value = 0
        for byte in name:
            value = (value << 4) + byte
            value = (value ^ (value >> 24 & 0xF0)) & 0xFFFFFFF
        chains[number], buckets[value % len(buckets)] = buckets[value % len(buckets)], number
    return struct.pack(f"<{2 + len(buckets) + len(chains)}I", len(buckets), len(chains), *buckets, *chains)


def library(arch: str, soname: str, symbols: list[str], code: bytes = b"") -> bytes:
    """A 64-bit library. Each symbol, which may be empty, is that code, or else a block of zeros."""
    names = [*map(os.fsencode, symbols)]
    table = hash_table(names)
    strings = b"\0".join([b"", os.fsencode(soname), *names, b""])
    table_at = SYMBOLS + 24 * (len(names) + 1)
    strings_at = table_at + len(table)
    body = (strings_at + len(strings) + 63) // 64 * 64
    size = body + len(code)
    parts = [struct.pack("<16sHHI8xQ12xHHH6x", b"\x7fELF\2\1\1", ET_DYN, MACHINES[arch], 1, 64, 64, 56, 3)]
    for kind, flags, start, in_file, in_memory, alignment in [
        (PT_LOAD, READ_WRITE | (EXECUTE if code else 0), 0, size, size + LARGEST_PAGE, LARGEST_PAGE),
        (PT_DYNAMIC, READ_WRITE, DYNAMIC, SYMBOLS - DYNAMIC, SYMBOLS - DYNAMIC, 8),
        (PT_GNU_STACK, READ_WRITE, 0, 0, 0, 16),
    ]:
        parts.append(struct.pack("<II6Q", kind, flags, *[start] * 3, in_file, in_memory, alignment))
    dynamic = {DT_HASH: table_at, DT_STRTAB: strings_at, DT_SYMTAB: SYMBOLS, DT_STRSZ: len(strings)}
    dynamic |= {DT_SYMENT: 24, DT_SONAME: 1, 0: 0}
    parts += [*(struct.pack("<QQ", *entry) for entry in dynamic.items()), bytes(24)]
    name_at = strings.index(0, 1) + 1
    for name in names:
        parts.append(struct.pack("<IBxHQ8x", name_at, GLOBAL | (FUNCTION if code else 0), 1, body))
        name_at += len(name) + 1
    return b"".join([*parts, table, strings]).ljust(body, b"\0") + code


def write(folder: str, soname: str = "", symbol: str = "") -> str:
    """Returns a new file, since the loader knows a library by its path and inode."""
    os.makedirs(folder, exist_ok=True)
    file = f"{folder}/{len(os.listdir(folder))}.so"
    with open(file, "wb") as stream:
        stream.write(library(os.uname().machine, soname or file, [symbol]))
    return file
