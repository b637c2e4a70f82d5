"""A copy of each list of inputs, in a file whose name no other list has.

The store has one list under a key. When two caches are merged, one of their lists is lost there, and
these files still lead to its object. They also tell which input of a compile has changed.
"""

from __future__ import annotations

import contextlib
import json
import os
import zlib
from typing import NamedTuple

from .cache_owner import as_cache_owner
from .config import Config
from .inputs import Inputs, digest

FOLDER = "inputs"
MOST_TRIED = 8


class InputList(NamedTuple):
    key: str  # that it is stored under
    inputs: Inputs
    contents: list[str]  # the start of each file's digest, at the last compile


class InputLists:
    """Those of one command."""

    def __init__(self, config: Config, command_key: str) -> None:
        self.config = config
        self.folder = f"{config.ccache_env['CCACHE_DIR']}/{FOLDER}/{command_key[:2]}"
        self.prefix = command_key[2:34] + "-"

    def path(self, key: str, inputs: Inputs) -> str:
        return f"{self.folder}/{self.prefix}{digest([key, inputs])[:16]}"

    def newest(self) -> list[str]:
        try:
            entries = [entry for entry in os.scandir(self.folder) if entry.name.startswith(self.prefix)]
            entries.sort(key=lambda entry: -entry.stat().st_mtime)
        except OSError:
            return []
        return [entry.path for entry in entries[:MOST_TRIED]]

    def read(self, path: str) -> InputList | None:
        try:
            with open(path, "rb") as file:
                key, inputs, contents = json.loads(zlib.decompress(file.read()))
            return InputList(key, Inputs(*inputs), contents)
        except (OSError, ValueError, TypeError, zlib.error):
            return None

    def touch(self, key: str, inputs: Inputs) -> bool:
        """Marks it as used, if it exists."""
        try:
            os.utime(self.path(key, inputs))
        except OSError:
            return False
        return True

    def write(self, entry: InputList) -> None:
        temporary = f"{self.folder}/.{os.urandom(8).hex()}"
        with as_cache_owner(self.config), contextlib.suppress(OSError):
            os.makedirs(self.folder, exist_ok=True)
            with open(temporary, "wb") as file:
                file.write(zlib.compress(json.dumps(entry).encode(), 1))
            os.replace(temporary, self.path(entry.key, entry.inputs))
