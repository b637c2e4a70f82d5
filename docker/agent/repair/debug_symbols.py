"""Keeps what strip removes, in the layout in which gdb looks for it."""

from __future__ import annotations

import filecmp
import shutil
import struct
import tarfile
from pathlib import Path

from ..linker.elf import read_elf
from ..protocol import progress, run, send
from . import edits

NOTE_HEADER = struct.Struct("<4xI8x")  # has the size of the id, which follows it
BY_NAME = "by-name"


def path_for(note: bytes) -> str:
    digits = note[NOTE_HEADER.size :][: NOTE_HEADER.unpack_from(note)[0]].hex()
    return f".build-id/{digits[:2]}/{digits[2:]}.debug"


def strip_and_keep(file: Path, member: str, options: list[str], folder: Path) -> None:
    elf = read_elf(file)
    name = member if not elf else f"{member}.debug"
    kept = folder / (path_for(bytes.fromhex(elf.build_id)) if elf and elf.build_id else f"{BY_NAME}/{name}")
    kept.parent.mkdir(parents=True, exist_ok=True)
    if not elf:  # a static library, whose objects have no ids, is kept whole
        shutil.copyfile(file, kept)
        edits.strip(file, member, options)
        return kept.unlink() if filecmp.cmp(file, kept, shallow=False) else None
    if not elf.build_id:
        send("warning", f"{member} has no build id, so gdb needs `symbol-file` for its debug symbols")
    if not elf.has_debug_data:
        progress(f"{member} was compiled without -g, so its debug symbols have names but no lines")
    # Copies of one library share its id, and the project may have stripped some of them in part.
    if elf.has_debug_data or not kept.exists():
        run(["objcopy", "--only-keep-debug", file, kept], f"keeping the debug symbols of {member}")
    edits.strip(file, member, options)


def write_archive(folder: Path, archive: Path) -> None:
    """Equal files give an equal archive. None is written if there are no files."""
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    if not files:
        return
    with tarfile.open(archive, "w:xz", preset=1) as tar:  # higher presets take minutes for a large library
        for file in files:
            entry = tarfile.TarInfo(str(file.relative_to(folder)))
            entry.size = file.stat().st_size
            with file.open("rb") as contents:
                tar.addfile(entry, contents)
