"""What one compile depended on besides its command, and the state of those things now."""

from __future__ import annotations

import hashlib
import json
import os
import stat
from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from .config import Config
from .files import read_text, replace_file
from .memo import digests_of_build


class Inputs(NamedTuple):
    files: list[str]  # were read, in this order
    programs: list[str]  # were started or loaded
    commands: list[str]  # were looked for in PATH, and started
    probed: list[str]  # were looked for, and not read
    resolved: list[str]  # had their links resolved
    listed: list[str]  # are folders whose names were read
    variables: list[str]
    facts: list[str]  # which of the four below the result depends on, and which macros of `Present`


WORKING_FOLDER, OUTPUT, CPU, ENVIRONMENT = "the working folder", "the output's path", "the CPU", "a variable"
# The state of each input that exists, by a name that a report can show.
State = dict[str, str]


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()


def this_cpu() -> list[str]:
    with open("/proc/cpuinfo") as file:
        first = file.read().partition("\n\n")[0].splitlines()
    wanted = ("vendor_id", "cpu family", "model", "flags", "cache size", "Features", "CPU ")
    return [line for line in first if line.startswith(wanted)]


def kind_of(path: str) -> str:
    """All that a compiler learns by looking for a file: its type, and whether it can be run."""
    if not os.access(path, os.F_OK):  # most are absent, and an exception is slow
        return ""
    try:
        mode = os.stat(path).st_mode
    except OSError:
        return ""
    return "program" if stat.S_ISREG(mode) and mode & 0o111 else stat.filemode(mode)[0]


def real_path(path: str) -> str:
    """Nothing if the file is absent. The kernel resolves links many times as fast as os.path.realpath."""
    try:
        opened = os.open(path, os.O_PATH)
    except OSError:
        return ""
    try:
        return os.readlink(f"/proc/self/fd/{opened}")
    finally:
        os.close(opened)


def link_state(path: str) -> str:
    """A path with no link in it has the same state in every working folder."""
    real = real_path(path)
    return "no link" if real == os.path.abspath(path) else real


def listing(folder: str) -> str:
    try:
        return digest(sorted(os.listdir(folder)))
    except OSError:
        return ""


class Present:
    """The inputs as they are now, for one call."""

    def __init__(self, env: Mapping[str, str], output: str, config: Config) -> None:
        self.env, self.output, self.config = env, output, config
        self.digests = digests_of_build(config.state)
        self.macros: dict[str, str] = {}  # the definitions that the command's key leaves out, by "-DNAME"

    def contents(self, path: str) -> str:
        """The file's digest, or nothing if it is absent."""
        try:
            status = os.stat(path)
            if not stat.S_ISREG(status.st_mode):
                return stat.filemode(status.st_mode)[0]
            contents = self.digests.of(path, status)
        except OSError:
            return ""
        if ".gch" in path and os.path.exists(origin := self._origin_file(contents)):
            return read_text(origin)
        return contents

    def _origin_file(self, contents: str) -> str:
        return f"{self.config.state}/origin-{contents}"

    def note_origin(self, origin: str) -> None:
        """gcc never makes the same precompiled header twice, so one counts as what it was made from."""
        replace_file(self._origin_file(self.digests.of(self.output, os.stat(self.output))), origin)

    def command(self, name: str) -> str:
        paths = (os.path.join(folder, name) for folder in self.env.get("PATH", os.defpath).split(":"))
        return self.contents(next((path for path in paths if kind_of(path) == "program"), ""))

    def twins(self, contents: State) -> State:
        """For `#pragma once`, gcc takes files with equal contents for one file only if their times are equal.

        clang goes by the inode. A part's times are those of its installation, and differ between machines.
        """
        by_contents: dict[str, list[str]] = defaultdict(list)
        for path, each in contents.items():
            by_contents[each].append(path)
        state = {}
        for paths in (paths for each, paths in by_contents.items() if each and len(paths) > 1):
            first_with_time: dict[int, str] = {}
            first_with_inode: dict[int, str] = {}
            for path in paths:
                if (real := real_path(path)) and not real.startswith(tuple(self.config.stores)):
                    state[f"the inode of {path}"] = first_with_inode.setdefault(os.stat(path).st_ino, path)
                    state[f"the time of {path}"] = first_with_time.setdefault(
                        int(os.path.getmtime(path)), path
                    )
        return state

    def fact(self, name: str) -> object:
        if name.startswith("-D"):
            return self.macros.get(name)
        if name == WORKING_FOLDER:
            return [os.getcwd(), self.env.get("PWD")]
        if name == OUTPUT:
            return [os.getcwd(), self.output]
        return this_cpu() if name == CPU else sorted(self.env.items())

    def state_of(self, inputs: Inputs) -> State:
        state = {path: self.contents(path) for path in inputs.files}
        state |= self.twins(state)
        state |= {path: self.contents(path) for path in inputs.programs}
        state |= {f"the program {name}": self.command(name) for name in inputs.commands}
        state |= {path: kind for path in inputs.probed if (kind := kind_of(path))}
        state |= {f"the target of {path}": link_state(path) for path in inputs.resolved}
        state |= {f"the folder {path}": listing(path) for path in inputs.listed}
        state |= {f"${name}": digest(self.env[name]) for name in inputs.variables if name in self.env}
        state |= {name: digest(self.fact(name)) for name in inputs.facts}
        return {name: value for name, value in state.items() if value}
