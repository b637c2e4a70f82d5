"""The loader's search for a library, for binaries whose link was not seen."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable

from .elf import Elf, read_elf

ORIGIN = re.compile(r"^\$(ORIGIN|\{ORIGIN\})")


def expand(entry: str, file: str) -> str:
    """The folder that an RPATH entry names, for a binary at this path."""
    return os.path.normpath(ORIGIN.sub(lambda _: os.path.dirname(file), entry))


def folders_of(elf: Elf, path: str) -> list[str]:
    """`path` may be a symbolic link, in another folder than the file that the loader would open."""
    folders = (expand(entry, file) for file in (path, os.path.realpath(path)) for entry in elf.rpath)
    return list(dict.fromkeys(filter(os.path.isabs, folders)))


def find_library(soname: str, machine: int, folders: Iterable[str]) -> str:
    """Returns "" if no folder has it. Like the loader, it passes over a library of another arch."""
    for folder in folders:
        path = os.path.join(folder, soname)
        if (elf := read_elf(path)) and elf.machine == machine:
            return path
    return ""
