"""A wheel of which a few members change. The others are copied as they are, still compressed."""

from __future__ import annotations

import base64
import copy
import csv
import hashlib
import io
import os
import posixpath
import re
import struct
import zipfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import IO

from zlib_ng import zlib_ng

BLOCK = 1 << 20
LEVEL = 6
LARGE_MEMBER = 32 << 20
WINDOW = 32 << 10
RAW_DEFLATE = -15
REGULAR_FILE = 0o100000


def is_compressed_already(block: bytes) -> bool:
    """Most GPU code is compressed. Deflating such a block takes the longest, and saves about one percent."""
    sample = b"".join(block[start : start + 1024] for start in range(0, len(block), WINDOW))
    return len(zlib_ng.compress(sample, 2)) > 0.99 * len(sample)


def deflate(stream: IO[bytes], is_large: bool) -> Iterator[tuple[bytes, bytes]]:
    """Yields each block with its compressed form. They are the same for any number of threads."""

    def compress(before: bytes, block: bytes) -> bytes:
        effort = 0 if is_large and is_compressed_already(block) else LEVEL
        packer = zlib_ng.compressobj(effort, wbits=RAW_DEFLATE, **({"zdict": before} if before else {}))
        return bytes(packer.compress(block) + packer.flush(zlib_ng.Z_SYNC_FLUSH))

    threads = min(len(os.sched_getaffinity(0)), 16)
    before = b""
    with ThreadPoolExecutor(threads) as pool:
        while blocks := [block for _ in range(4 * threads) if (block := stream.read(BLOCK))]:
            windows = [before, *(block[-WINDOW:] for block in blocks)]
            before = windows.pop()
            yield from zip(blocks, pool.map(compress, windows, blocks))
    yield b"", zlib_ng.compressobj(LEVEL, wbits=RAW_DEFLATE).flush()


class Wheel:
    """tebuild has read the wheel before, so its paths are safe and unique, and it has one RECORD."""

    def __init__(self, file: Path, tree: Path) -> None:
        self.file = file
        self.tree = tree
        self.zip = zipfile.ZipFile(file)
        self.members = {info.filename: info for info in self.zip.infolist()}
        self.changed: set[str] = set()  # the members whose contents are now those in the tree
        self.record = next(name for name in self.members if re.fullmatch(r"[^/]+\.dist-info/RECORD", name))
        self.info_folder = posixpath.dirname(self.record)

    def path_of(self, name: str) -> Path:
        (self.tree / name).parent.mkdir(parents=True, exist_ok=True)
        return self.tree / name

    def packed_blocks(self, info: zipfile.ZipInfo) -> Iterator[bytes]:
        with self.file.open("rb") as stream:
            stream.seek(info.header_offset + 26)
            stream.seek(sum(struct.unpack("<HH", stream.read(4))), os.SEEK_CUR)
            for offset in range(0, info.compress_size, BLOCK):
                yield stream.read(min(BLOCK, info.compress_size - offset))

    def unpack(self, name: str) -> Path:
        """Returns a file with the member's contents. After an edit, call `mark_changed`."""
        info = self.members[name]
        with self.path_of(name).open("wb") as file:
            if info.compress_type == zipfile.ZIP_DEFLATED:  # twice as fast as zipfile
                file.writelines(map(zlib_ng.decompressobj(RAW_DEFLATE).decompress, self.packed_blocks(info)))
            else:
                file.write(self.zip.read(name))
        return self.tree / name

    def put(self, name: str, contents: bytes) -> None:
        self.path_of(name).write_bytes(contents)
        self.mark_changed(name)

    def mark_changed(self, name: str, mode: int = 0o644) -> None:
        """The file in the tree now stands for the member. One that is there already keeps its mode."""
        self.changed.add(name)
        if name not in self.members:
            self.members[name] = zipfile.ZipInfo(name, self.members[self.record].date_time)
            self.members[name].external_attr = (REGULAR_FILE | mode) << 16

    def write_member(self, name: str, output: IO[bytes]) -> tuple[zipfile.ZipInfo, str]:
        """Returns the member's directory entry and, if the member has changed, its hash."""
        info = copy.copy(self.members[name])
        info.header_offset, info.flag_bits, info.extra = output.tell(), 0, b""
        if name not in self.changed:
            output.write(info.FileHeader())
            output.writelines(self.packed_blocks(self.members[name]))
            return info, ""
        info.compress_type, info.CRC, info.compress_size = zipfile.ZIP_DEFLATED, 0, 0
        info.file_size = (self.tree / name).stat().st_size
        needs_zip64 = info.file_size * 1.05 > zipfile.ZIP64_LIMIT
        output.write(info.FileHeader(needs_zip64))
        digest = hashlib.sha256()
        with (self.tree / name).open("rb") as stream:
            for block, packed in deflate(stream, info.file_size > LARGE_MEMBER):
                digest.update(block)
                info.CRC = zlib_ng.crc32(block, info.CRC)
                info.compress_size += output.write(packed)
        output.seek(info.header_offset)
        output.write(info.FileHeader(needs_zip64))
        output.seek(0, os.SEEK_END)
        return info, "sha256=" + base64.urlsafe_b64encode(digest.digest()).decode().rstrip("=")

    def write(self, destination: Path) -> None:
        rows = {row[0]: row for row in csv.reader(io.StringIO(self.zip.read(self.record).decode())) if row}
        signatures = {f"{self.record}.jws", f"{self.record}.p7s"}  # they sign the old RECORD
        rows = {name: row for name, row in rows.items() if name not in signatures}
        names = [name for name in self.members if name not in signatures]
        names.sort(key=lambda name: (name == self.record, name.startswith(self.info_folder)))
        with destination.open("w+b") as output, zipfile.ZipFile(output, "w") as directory:
            for name in names:
                if name == self.record:
                    text = io.StringIO()
                    csv.writer(text, lineterminator="\n").writerows(rows.values())
                    self.put(name, text.getvalue().encode())
                info, digest = self.write_member(name, output)
                directory.filelist.append(info)
                if digest:
                    rows[name] = [name, digest, str(info.file_size)]
            directory.start_dir = output.tell()
