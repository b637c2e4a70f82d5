"""Strips a wheel's binaries, and points their RPATH at the libraries that they need."""

from __future__ import annotations

import posixpath
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from elftools.common.exceptions import ELFError
from elftools.elf.dynamic import DynamicSegment
from elftools.elf.elffile import ELFFile

from ..protocol import run
from .archive import Wheel, installed_path

MACHINES = {"x86_64": "EM_X86_64", "aarch64": "EM_AARCH64"}
LIBPYTHON = "libpython3"
ORIGIN = ("$ORIGIN", "${ORIGIN}")


@dataclass
class Binary:
    """A shared library or a program for the wheel's arch."""

    name: str
    file: Path
    needed: list[str]
    rpath: list[str]
    is_program: bool
    has_symbol_table: bool
    has_debug_data: bool


def read_binary(name: str, file: Path, arch: str) -> Binary | None:
    with file.open("rb") as stream:
        try:
            elf = ELFFile(stream)
            if elf["e_machine"] != MACHINES[arch] or elf["e_type"] not in ("ET_DYN", "ET_EXEC"):
                return None
            sections = [section.name for section in elf.iter_sections()]
            dynamic = [segment for segment in elf.iter_segments() if isinstance(segment, DynamicSegment)]
            tags: list[Any] = [tag for segment in dynamic for tag in segment.iter_tags()]
            is_program = elf["e_type"] == "ET_EXEC" or any(elf.iter_segments("PT_INTERP"))
        except ELFError:
            return None  # `verify` says what is wrong with it
    search_path = {tag["d_tag"]: tag for tag in tags}
    rpath = search_path["DT_RPATH"].rpath if "DT_RPATH" in search_path else ""
    rpath = search_path["DT_RUNPATH"].runpath if "DT_RUNPATH" in search_path else rpath
    return Binary(
        name,
        file,
        needed=[tag.needed for tag in tags if tag["d_tag"] == "DT_NEEDED"],
        rpath=rpath.split(":") if rpath else [],
        is_program=is_program,
        has_symbol_table=".symtab" in sections,
        has_debug_data=any(section.startswith((".debug_", ".zdebug_")) for section in sections),
    )


def unpack_all(wheel: Wheel, arch: str) -> list[Binary]:
    names = [name for name in wheel.members if wheel.start_of(name).startswith(b"\x7fELF")]
    return [binary for name in names if (binary := read_binary(name, wheel.unpack(name), arch))]


def strip(wheel: Wheel, name: str, option: str) -> None:
    run(["strip", option, "--enable-deterministic-archives", wheel.path_of(name)], f"stripping {name}")
    wheel.changed.add(name)


def strip_all(wheel: Wheel, binaries: list[Binary]) -> None:
    for binary in binaries:
        if binary.has_symbol_table or binary.has_debug_data:
            strip(wheel, binary.name, "--strip-unneeded")
    for name in wheel.members:
        if name.endswith(".a") and wheel.start_of(name) == b"!<arch>\n":
            wheel.unpack(name)
            strip(wheel, name, "--strip-debug")


def unlink_libpython(wheel: Wheel, binaries: list[Binary]) -> None:
    """The Python that imports a module has its symbols. A wheel with a program may embed a Python instead."""
    if any(each.is_program or each.file.name.startswith(LIBPYTHON) for each in binaries):
        return
    for binary in binaries:
        for library in [name for name in binary.needed if name.startswith(LIBPYTHON)]:
            run(
                ["patchelf", "--remove-needed", library, binary.file],
                f"unlinking {library} from {binary.name}",
            )
            binary.needed.remove(library)
            wheel.changed.add(binary.name)


def folders_with(library: str, own: list[Binary], others: dict[str, str]) -> list[str]:
    """Relative to site-packages. The keys of `others` are patterns."""
    paths = [installed_path(each.name) for each in own]
    inside = [posixpath.dirname(path) for path in paths if posixpath.basename(path) == library]
    return inside or [folder for pattern, folder in others.items() if fnmatchcase(library, pattern)][:1]


def relink(wheel: Wheel, binary: Binary, own: list[Binary], others: dict[str, str]) -> list[str]:
    """Leaves only entries from $ORIGIN in its RPATH, and returns the folders that were removed."""
    rpath = [entry for entry in binary.rpath if entry.startswith(ORIGIN)]
    if path := installed_path(binary.name):
        origin = "/" + posixpath.dirname(path)
        for library in binary.needed:
            reached = {posixpath.normpath(entry.partition("/")[2]) for entry in rpath}
            steps = [posixpath.relpath("/" + folder, origin) for folder in folders_with(library, own, others)]
            if steps and not reached.intersection(steps):
                rpath.append(f"$ORIGIN/{steps[0]}".removesuffix("/."))
    if rpath != binary.rpath:
        # Unlike RUNPATH, RPATH wins over LD_LIBRARY_PATH, which often has another CUDA in it.
        change = ["--force-rpath", "--set-rpath", ":".join(rpath)] if rpath else ["--remove-rpath"]
        run(["patchelf", *change, binary.file], f"setting the RPATH of {binary.name}")
        wheel.changed.add(binary.name)
    return [entry for entry in binary.rpath if entry.startswith("/")]
