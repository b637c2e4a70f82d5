"""A wheel's binaries where an installer puts them, beside the packages that the build had."""

from __future__ import annotations

import posixpath
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from ..interpreter import SITE
from ..linker.elf import Elf
from ..linker.search import ORIGIN, expand
from ..tasks.repair import LibraryPolicy
from .origins import Library


class Target(NamedTuple):
    """What a binary is to get for one of its sonames. With neither part, that is left to the system."""

    path: str = ""  # an installed file, of this wheel or of a needed one
    package_folder: str = ""  # a folder of the framework or of NVIDIA's, which is searched first


@dataclass(eq=False)
class Binary:
    member: str
    installed: str
    library: Library
    needless: list[str]
    is_copy: bool = False
    targets: dict[str, Target] = field(default_factory=dict)
    # What patchelf is to make of it.
    rpath: list[str] = field(default_factory=list)
    new_names: dict[str, str] = field(default_factory=dict)

    @property
    def elf(self) -> Elf:
        return self.library.elf

    @property
    def needed(self) -> list[str]:
        return [name for name in self.elf.needed if name not in self.needless]

    @property
    def is_script(self) -> bool:
        return bool(re.fullmatch(r"[^/]+\.data/scripts/.+", self.member))


class Layout:
    """Paths are those of wheel/layout.hpp, in which the folders of all Pythons count as one."""

    def __init__(self, policy: LibraryPolicy, binaries: list[Binary]) -> None:
        self.site = policy["site_packages"]
        self.python_folder = posixpath.dirname(self.site.rstrip("/"))
        self.binaries = {each.installed: each for each in binaries}
        self.of_needed_wheels = policy["of_needed_wheels"]

    def in_build(self, path: str) -> Path | None:
        """The file of another package that the build had at this installed path."""
        file = SITE / path.removeprefix(self.site)
        return file if path.startswith(self.site) and file.exists() else None

    def is_in_a_wheel(self, path: str) -> bool:
        return path in self.binaries or path in self.of_needed_wheels

    def expand(self, entry: str, binary: Binary) -> str:
        pattern = f"^{re.escape(self.python_folder)}[^/]*"
        return re.sub(pattern, self.python_folder, expand(entry, binary.installed))

    def reached(self, binary: Binary, rpath: list[str], name: str) -> str:
        """The installed file that the loader finds for a soname through these entries, or ""."""
        entries = [name] if "/" in name else [f"{entry}/{name}" for entry in rpath]
        paths = (self.expand(entry, binary) for entry in entries if ORIGIN.match(entry))
        return next((path for path in paths if self.is_in_a_wheel(path) or self.in_build(path)), "")

    def describe(self, path: str) -> str:
        return self.binaries[path].member if path in self.binaries else path.removeprefix(self.site)

    def can_reach(self, binary: Binary, path: str) -> bool:
        """From any other folder, the way to site-packages depends on the version of Python."""
        return binary.installed.startswith(self.site) or not path.startswith(self.site)

    def entry_for(self, binary: Binary, path: str) -> str:
        steps = posixpath.relpath(path, posixpath.dirname(binary.installed))
        return "$ORIGIN" if steps == "." else f"$ORIGIN/{steps}"
