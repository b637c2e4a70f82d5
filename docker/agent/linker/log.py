"""The log of links: what each one made, and which file it opened for each library that its output needs."""

from __future__ import annotations

import json
import os
import shutil
from pathlib import Path
from typing import NamedTuple, TypedDict

from .elf import Elf, read_elf
from .search import find_library, folders_of

SYSTEM_FOLDERS = ("/lib/", "/lib64/", "/usr/lib/", "/usr/lib64/")


class OpenedFile(TypedDict):
    real: str  # its path without symbolic links
    kept: str  # a copy of it, if it is the project's own
    needs: dict[str, str]  # the file for each soname, as far as the link's own folders have one


class Link(TypedDict):
    output: str
    outline: str
    fingerprint: str
    build_id: str
    rpath: list[str]
    archives: list[str]  # the static libraries of which the output has a member
    needs: dict[str, str]  # the file for each soname
    files: dict[str, OpenedFile]  # those files, and what the project's own among them need in turn


def linked_files(output: Elf, opened: list[str]) -> dict[str, str]:
    """The linker takes the first library with a soname, unless --as-needed makes it drop that one."""
    libraries = [(path, elf) for path in dict.fromkeys(opened) if (elf := read_elf(path))]
    files = {}
    for name in output.needed:
        named = [
            (path, elf)
            for path, elf in libraries
            if name in ([elf.soname] if elf.soname else [path, os.path.basename(path)])
        ]
        if len(named) > 1:
            named.sort(key=lambda each: each[1].exports.isdisjoint(output.imports))
        if named:
            files[name] = os.path.join(os.getcwd(), named[0][0])
    return files


class LinkLog(NamedTuple):
    folder: str
    root: str  # what tebuild installs is below it
    project: str

    def create(self) -> None:
        os.makedirs(f"{self.folder}/kept")
        Path(self.folder, "started").touch()

    def is_own(self, file: str) -> bool:
        """Whether the project brought or made the file, so that it may be gone or changed after the build."""
        file = os.path.realpath(file)
        if file.startswith(self.project + "/"):
            return True
        if file.startswith((self.root + "/", *SYSTEM_FOLDERS)):
            return False
        return os.stat(file).st_ctime_ns >= os.stat(f"{self.folder}/started").st_ctime_ns

    def keep(self, file: str) -> str:
        """Each state of a file is copied once. Many backends delete their build folder when they end."""
        status = os.stat(file)
        copy = f"{self.folder}/kept/{status.st_dev}-{status.st_ino}-{status.st_ctime_ns}-{status.st_size}"
        if not os.path.exists(copy):
            shutil.copyfile(file, f"{copy}.{os.getpid()}")
            os.replace(f"{copy}.{os.getpid()}", copy)
        return copy

    def opened_files(self, direct: dict[str, str], folders: list[str]) -> dict[str, OpenedFile]:
        files: dict[str, OpenedFile] = {}
        waiting = list(direct.values())
        for path in waiting:
            if path in files:
                continue
            real = os.path.realpath(path)
            file = files[path] = {"real": real, "kept": "", "needs": {}}
            if not self.is_own(path) or not (elf := read_elf(path)):
                continue
            file["kept"] = self.keep(path)
            for name in elf.needed:
                found = find_library(name, elf.machine, folders_of(elf, path)) or direct.get(name)
                found = found or find_library(name, elf.machine, [*folders, os.path.dirname(real)])
                if found:
                    file["needs"][name] = found
                    waiting.append(found)
        return files

    def add(self, output: str, opened: list[str], archives: list[str], folders: list[str]) -> None:
        """`folders` are those in which the linker seeks what the libraries themselves need."""
        if not (elf := read_elf(output)):
            return
        output = os.path.realpath(output)
        direct = linked_files(elf, opened)
        link: Link = {
            "output": output,
            "outline": elf.outline,
            "fingerprint": elf.fingerprint,
            "build_id": elf.build_id,
            "rpath": elf.rpath,
            "archives": archives,
            "needs": direct,
            "files": self.opened_files(direct, [*folders_of(elf, output), *folders]),
        }
        # The line goes out in one write, since links run side by side.
        with open(f"{self.folder}/links.jsonl", "ab", buffering=0) as file:
            file.write(json.dumps(link).encode() + b"\n")

    def read(self) -> list[Link]:
        """In the order in which they ended."""
        file = Path(self.folder, "links.jsonl")
        return list(map(json.loads, file.read_text().splitlines())) if file.exists() else []
