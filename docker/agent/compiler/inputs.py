"""What one compile depended on besides its command, and the state of those things now."""

from __future__ import annotations

import functools
import hashlib
import json
import os
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from .call import Call
from .config import Config
from .host_commands import HostCommands
from .memo import FileMemo
from .process import read_text, replace_file


class Search(NamedTuple):
    """Any of these names may have been looked for in any of these folders."""

    folders: list[str]
    names: list[str]


class Inputs(NamedTuple):
    files: list[str]
    searches: list[Search]
    working_folder: bool  # whether the object contains the working folder's name
    cpu: bool  # whether the object depends on this CPU, as with -march=native
    preprocessed: bool  # whether only the preprocessor can tell what matters, as with __DATE__


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()


def this_cpu() -> list[str]:
    with open("/proc/cpuinfo") as file:
        first = file.read().partition("\n\n")[0].splitlines()
    wanted = ("vendor_id", "cpu family", "model", "flags", "cache size", "Features", "CPU ")
    return [line for line in first if line.startswith(wanted)]


def matches(searches: Iterable[Search]) -> list[str]:
    """The files that the searches can find, and precompiled headers that would replace them.

    One listing of a folder answers for thousands of names.
    """

    @functools.cache
    def listing(folder: str) -> dict[str, os.DirEntry[str]]:
        try:
            return {entry.name: entry for entry in os.scandir(folder)}
        except (OSError, ValueError):
            return {}

    found = set()
    for folders, names in searches:
        by_subfolder: dict[str, set[str]] = defaultdict(set)
        for name in names:
            head, slash, last = name.rpartition("/")
            by_subfolder[head + slash].update((last, last + ".gch"))
        for subfolder, wanted in by_subfolder.items():
            for folder in {os.path.join(each, subfolder) for each in folders}:
                entries = listing(folder)
                for name in entries.keys() & wanted:
                    if entries[name].is_file() or name.endswith(".gch"):
                        found.add(folder + name)
    return sorted(found)


class Observer:
    def __init__(self, call: Call, output: str, config: Config, scratch: str) -> None:
        self.call, self.config, self.scratch = call, config, scratch
        self.output = os.path.realpath(output)
        self.digests = FileMemo(f"{config.state}/digests", lambda data: hashlib.sha256(data).hexdigest())

    def contents(self, path: str) -> str:
        """The file's digest, or nothing if it is absent. gcc also reads a folder of precompiled headers."""
        try:
            contents = self.digests.of(path)
        except IsADirectoryError:
            names = sorted(os.listdir(path)) if path.endswith(".gch") else []
            return digest([(name, self.contents(f"{path}/{name}")) for name in names])
        except OSError:
            return ""
        if ".gch" in path and os.path.exists(origin := self._origin_file(contents)):
            return read_text(origin)
        return contents

    def _origin_file(self, contents: str) -> str:
        return f"{self.config.state}/origin-{contents}"

    def note_origin(self, origin: str) -> None:
        """gcc never makes the same precompiled header twice, so one counts as what it was made from."""
        replace_file(self._origin_file(self.digests.of(self.output)), origin)

    def found_by(self, searches: list[Search]) -> list[str]:
        """A precompiled header is not an input of the compile that makes it."""
        found = matches(searches)
        return [path for path in found if not path.endswith(".gch") or os.path.realpath(path) != self.output]

    def state_of(self, inputs: Inputs) -> str:
        """Returns a digest that is the same only for the same inputs in the same state."""
        state: list[object] = [inputs, list(map(self.contents, inputs.files)), self.found_by(inputs.searches)]
        self.digests.save()
        if inputs.working_folder:
            state.append([os.getcwd(), self.call.env.get("PWD")])
        if inputs.cpu:
            state.append(this_cpu())
        if inputs.preprocessed:
            state.append(HostCommands(self.call, self.config, self.scratch).preprocessed())
        return digest(state)
