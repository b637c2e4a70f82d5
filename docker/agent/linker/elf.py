"""Reads as much of a 64-bit, little-endian ELF file as it takes to recognise it and to find its libraries."""

from __future__ import annotations

import hashlib
import os
import struct
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

MAGIC = b"\x7fELF\x02\x01"
HEADER = struct.Struct("<18xH12xQQ8xH2xHH")
SEGMENT = struct.Struct("<I4xQQ8xQ8xQ")
SECTION = struct.Struct("<IIQQQQI20x")
SYMBOL = struct.Struct("<IBxHQQ")
ET_EXEC, ET_DYN = 2, 3
PT_LOAD, PT_DYNAMIC, PT_INTERP, PT_PHDR = 1, 2, 3, 6
DT_NULL, DT_NEEDED, DT_STRTAB, DT_STRSZ, DT_SONAME, DT_RPATH, DT_RUNPATH = 0, 1, 5, 10, 14, 15, 29
SHT_NOBITS, SHT_DYNSYM, SHT_VERNEED = 8, 11, 0x6FFFFFFE
SHF_ALLOC, STT_SECTION = 2, 3
# patchelf and CMake rewrite or move these sections, or the address of one that they contain.
EDITED_SECTIONS = (b".dyn", b".got", b".gnu.hash", b".gnu.version", b".hash", b".interp", b".note")
BLOCK = 1 << 20


class Segment(NamedTuple):
    kind: int
    offset: int
    address: int
    size: int
    alignment: int


class Section(NamedTuple):
    name_at: int
    kind: int
    flags: int
    address: int
    offset: int
    size: int
    link: int


class Symbol(NamedTuple):
    name: bytes
    is_defined: bool
    address: int
    size: int


def text_at(table: bytes, start: int) -> bytes:
    return table[start : table.index(b"\0", start)]


class Elf:
    """A program or a shared library. Some properties are read on first use, so use them before any edit."""

    def __init__(self, file: str | Path) -> None:
        self.file = file
        header = HEADER.unpack(self.read(0, HEADER.size))
        self.machine, segments_at, self.sections_at, segment_count, section_count, names = header
        table = self.read(segments_at, segment_count * SEGMENT.size)
        self.segments = list(map(Segment._make, SEGMENT.iter_unpack(table)))
        table = self.read(self.sections_at, section_count * SECTION.size)
        self.sections = list(map(Section._make, SECTION.iter_unpack(table)))
        table = self.contents(self.sections[names]) if self.sections else b""
        self.named = [(text_at(table, each.name_at), each) for each in self.sections]
        texts = self.dynamic_texts()
        self.needed = [text for tag, text in texts if tag == DT_NEEDED]
        last = dict(texts)
        self.soname = last.get(DT_SONAME, "")
        self.has_runpath = DT_RUNPATH in last
        search_path = last.get(DT_RUNPATH, last.get(DT_RPATH, ""))
        self.rpath = search_path.split(":") if search_path else []

    def read(self, offset: int, size: int) -> bytes:
        with open(self.file, "rb") as stream:
            if offset + size > os.fstat(stream.fileno()).st_size:
                raise ValueError("the file ends too soon")
            return os.pread(stream.fileno(), size, offset)

    def contents(self, part: Section | Segment) -> bytes:
        return self.read(part.offset, part.size)

    def offset_of(self, address: int) -> int | None:
        """Where the loader takes the byte at this address from."""
        for each in self.segments:
            if each.kind == PT_LOAD and each.address <= address < each.address + each.size:
                return each.offset + address - each.address
        return None

    def dynamic_texts(self) -> list[tuple[int, str]]:
        table = b"".join(self.contents(each) for each in self.segments if each.kind == PT_DYNAMIC)
        entries = list(struct.iter_unpack("<qQ", table))
        entries = entries[: next((i for i, (tag, _) in enumerate(entries) if tag == DT_NULL), None)]
        if not entries:
            return []
        values = dict(entries)
        strings = self.read(self.offset_of(values[DT_STRTAB]) or 0, values[DT_STRSZ])
        tags = (DT_NEEDED, DT_SONAME, DT_RPATH, DT_RUNPATH)
        return [(tag, os.fsdecode(text_at(strings, value))) for tag, value in entries if tag in tags]

    def tables(self, kind: int) -> Iterator[tuple[bytes, bytes]]:
        """Yields the contents of each section of this kind, and those of its string table."""
        for each in self.sections:
            if each.kind == kind:
                yield self.contents(each), self.contents(self.sections[each.link])

    @cached_property
    def symbols(self) -> list[Symbol]:
        """The dynamic symbols, except those whose address patchelf changes."""
        symbols = (
            Symbol(text_at(strings, name), section != 0, address, size)
            for table, strings in self.tables(SHT_DYNSYM)
            for name, info, section, address, size in SYMBOL.iter_unpack(table)
            if name and info & 15 != STT_SECTION
        )
        return [each for each in symbols if each.name != b"_DYNAMIC"]

    @property
    def exports(self) -> set[bytes]:
        """Without the linker's own symbols, such as _end, which have no size."""
        return {each.name for each in self.symbols if each.is_defined and each.size}

    @property
    def imports(self) -> set[bytes]:
        return {each.name for each in self.symbols if not each.is_defined}

    @property
    def is_program(self) -> bool:
        return any(each.kind == PT_INTERP for each in self.segments)

    def needs_versions_of(self, soname: str) -> bool:
        for table, strings in self.tables(SHT_VERNEED):
            start, step = 0, 1
            while step:
                name, step = struct.unpack_from("<4xI4xI", table, start)
                if text_at(strings, name) == os.fsencode(soname):
                    return True
                start += step
        return False

    @cached_property
    def build_id(self) -> str:
        return "".join(
            self.contents(each).hex() for name, each in self.named if name == b".note.gnu.build-id"
        )

    @property
    def has_debug_data(self) -> bool:
        return any(name.startswith((b".debug_", b".zdebug_")) for name, _ in self.named)

    def lasting_sections(self) -> list[Section]:
        loaded = [
            each
            for name, each in self.named
            if each.flags & SHF_ALLOC and not name.startswith(EDITED_SECTIONS)
        ]
        return sorted((each for each in loaded if each.size), key=lambda each: (each.address, each.size))

    @cached_property
    def outline(self) -> str:
        """A quick first test: files with different outlines have different fingerprints."""
        places = [(each.address, each.size) for each in self.lasting_sections()]
        return hashlib.sha256(repr((self.machine, places)).encode()).hexdigest()[:16]

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the code, data and symbols. Renaming, strip, patchelf and `cmake --install` keep it."""
        digest = hashlib.sha256(repr((self.outline, list(map(tuple, self.symbols)))).encode())
        parts = [(each.offset, each.size) for each in self.lasting_sections() if each.kind != SHT_NOBITS]
        for offset, size in parts if self.sections else [(0, os.path.getsize(self.file))]:
            for done in range(0, size, BLOCK):
                digest.update(self.read(offset + done, min(BLOCK, size - done)))
        return digest.hexdigest()

    def has_code_of(self, other: Elf) -> bool:
        return self.outline == other.outline and self.fingerprint == other.fingerprint

    @property
    def end(self) -> int:
        """The size of the ELF part of the file. Some programs keep an archive or other data after it."""
        ends = [each.offset + each.size for each in self.sections if each.kind != SHT_NOBITS]
        ends += [each.offset + each.size for each in self.segments]
        return max([self.sections_at + len(self.sections) * SECTION.size, *ends])

    def is_well_laid_out(self) -> bool:
        """Whether the segments can be mapped, and then put every part of the file at its address."""
        loads = [each for each in self.segments if each.kind == PT_LOAD]
        parts: list[Section | Segment] = [
            *(each for each in self.sections if each.flags & SHF_ALLOC and each.kind != SHT_NOBITS),
            *(each for each in self.segments if each.kind in (PT_DYNAMIC, PT_INTERP, PT_PHDR)),
        ]
        is_aligned = all((each.offset - each.address) % max(each.alignment, 4096) == 0 for each in loads)
        return is_aligned and all(self.offset_of(each.address) == each.offset for each in parts if each.size)


def read_elf(file: str | Path) -> Elf | None:
    """Returns None for a file that is absent or damaged, or is neither a program nor a shared library."""
    try:
        if not os.path.isfile(file):
            return None
        with open(file, "rb") as stream:
            start = stream.read(18)
        is_loadable = start.startswith(MAGIC) and int.from_bytes(start[16:], "little") in (ET_EXEC, ET_DYN)
        return Elf(file) if is_loadable else None
    except (OSError, LookupError, ValueError, struct.error):
        return None
