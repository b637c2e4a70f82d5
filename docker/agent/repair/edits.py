"""Runs strip and patchelf on one file, and checks that they changed only what they were to."""

from __future__ import annotations

import os
from pathlib import Path

from ..linker.elf import SECTION, Elf, read_elf
from ..protocol import Failure, run, send
from .layout import Binary
from .routes import soname_of

SECTION_TABLE_FIELD = 0x28  # e_shoff


def trailer_of(elf: Elf) -> bytes:
    data = elf.read(elf.end, os.path.getsize(elf.file) - elf.end)
    return data if data.strip(b"\0") else b""


def is_intact(before: Elf, after: Elf) -> bool:
    return after.symbols == before.symbols and (after.is_well_laid_out() or not before.is_well_laid_out())


def put_trailer_back(stripped: Elf, end: int, trailer: bytes) -> None:
    """A program may seek its data by an offset, from the file's end or from the section table's. All stay."""
    table = stripped.read(stripped.sections_at, len(stripped.sections) * SECTION.size)
    start = (end - len(table)) // 8 * 8
    with open(stripped.file, "r+b") as file:
        file.seek(SECTION_TABLE_FIELD)
        file.write(start.to_bytes(8, "little"))
        file.seek(start)
        file.write(table)
        file.seek(end)
        file.write(trailer)


def strip(file: Path, member: str, options: list[str]) -> None:
    """A file that strip would damage, as it does some that patchelf has edited, stays as it is."""
    before, output = read_elf(file), file.with_name(file.name + ".tebuild-stripped")
    run(["strip", *options, "-o", output, file], f"stripping {member}")
    if before:
        after, trailer = read_elf(output), trailer_of(before)
        if not after or not is_intact(before, after) or (trailer and after.end > before.end):
            send("warning", f"{member} is not stripped, since strip would damage it")
            return output.unlink()
        if trailer:
            put_trailer_back(after, before.end, trailer)
    output.replace(file)


def patchelf_options(binary: Binary) -> list[str]:
    elf = binary.elf
    options = (
        ["--set-soname", soname_of(binary)] if binary.is_copy and soname_of(binary) != elf.soname else []
    )
    for name in binary.needless:
        options += ["--remove-needed", name]
    for old, new in binary.new_names.items():
        options += ["--replace-needed", old, new]
    if binary.rpath == elf.rpath:
        return options
    if not binary.rpath:
        return [*options, "--remove-rpath"]
    # Unlike RUNPATH, RPATH wins over LD_LIBRARY_PATH, which often has another CUDA in it.
    keeps_runpath = elf.has_runpath and not any(target.package_folder for target in binary.targets.values())
    return [*options, *([] if keeps_runpath else ["--force-rpath"]), "--set-rpath", ":".join(binary.rpath)]


def relink(file: Path, binary: Binary) -> None:
    before = Elf(file)
    symbols, trailer = before.symbols, trailer_of(before)
    run(["patchelf", *patchelf_options(binary), file], f"relinking {binary.member}")
    after = read_elf(file)
    needed = [binary.new_names.get(name, name) for name in binary.needed]
    if (
        not after
        or (after.needed, after.rpath, after.symbols) != (needed, binary.rpath, symbols)
        or (before.is_well_laid_out() and not after.is_well_laid_out())
    ):
        raise Failure(
            f'patchelf damages {binary.member} when it sets its RPATH to "{":".join(binary.rpath)}"',
            "link it with that RPATH, and put its libraries there",
        )
    if not trailer:
        return
    if after.read(before.end, len(trailer)) != trailer:
        raise Failure(
            f"{binary.member} has data after its ELF part, which patchelf would move",
            "link it with -pie, or keep that data in a file of its own",
        )
    if os.path.getsize(file) > before.end + len(trailer):  # patchelf has added a segment after the data
        with file.open("ab") as stream:
            stream.write(trailer)
