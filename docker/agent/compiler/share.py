"""Which compiles are a slice's own. All slices work out the same table, so they need not talk."""

from __future__ import annotations

import json
import os
import re
from typing import NamedTuple, TypeVar

from .call import Call
from .config import Config
from .files import read_text
from .inputs import digest

FILE_NAME = "share.json"
# Python's tempfile, meson-python and mktemp make such names.
TEMPORARY = r"(?<=/)(tmp\w{8}|\.mesonpy-\w{8}|tmp\.\w{10})(?=[./]|$)"
PYTHON_VERSION = r"(cp|cpython-|python|py|-)3\.?\d\dt?\b"

Value = TypeVar("Value")


class Share(NamedTuple):
    number: int  # counted from 1; slice 0 only lists the build's compiles
    slices: int
    owners: dict[str, int]  # the number of each compile's slice, by the compile's name and by its source
    ranks: dict[str, int]  # likewise, the place of each of this slice's compiles; the longest has 1
    started: float  # no older file is a stand-in
    wrapper: list[str]  # the command that starts the client
    emulator: list[str]  # for the target's programs, in a cross build
    threads: dict[str, int]  # like `owners`, for the compiles that get more than one

    def owns(self, call: Call) -> bool:
        by_hash = int(digest(os.path.basename(source_name(call.sources()[0]))), 16) % self.slices + 1
        return self.number == (look_up(self.owners, call) or by_hash)

    def rank(self, call: Call) -> int:
        """A compile that the table does not have goes first, since the build may be waiting for it."""
        return look_up(self.ranks, call) or 0


def read_share(config: Config) -> Share | None:
    try:
        return Share(**json.loads(read_text(f"{config.state}/{FILE_NAME}")))
    except FileNotFoundError:
        return None


def source_name(path: str) -> str:
    """Returns a name for the file that is the same in every build of the project, for any Python."""
    plain = re.sub(PYTHON_VERSION, r"\1*", re.sub(TEMPORARY, "*", os.path.abspath(path)))
    return os.fsencode(plain).decode(errors="replace").removeprefix("/project/")


def compile_name(call: Call) -> str:
    """One source may be compiled several times, for several objects."""
    return f"{source_name(call.sources()[0])} {digest(source_name(call.output()))[:8]}"


def with_sources(table: dict[str, Value]) -> dict[str, Value]:
    """Adds each compile's source as a key, since another row of the wheel may name its objects otherwise."""
    return {name.rpartition(" ")[0]: value for name, value in sorted(table.items())} | table


def look_up(table: dict[str, Value], call: Call) -> Value | None:
    """`table` comes from `with_sources`."""
    return table.get(compile_name(call)) or table.get(source_name(call.sources()[0]))


def is_trial(call: Call) -> bool:
    """Whether a setup.py is trying a flag or a header out, on a temporary file. It needs the true answer."""
    source = os.path.abspath(call.sources()[0])
    has_generator = "CMakeFiles/" in call.output() or os.path.exists("build.ninja")
    return source.startswith("/tmp/") and bool(re.search(TEMPORARY, source)) and not has_generator
