"""A copy of each list of inputs, in a file whose name no other list has.

ccache has one list under a key. When two caches are merged, one of their lists is lost there, and
these files still lead to its object. They also tell which input of a compile has changed.
"""

from __future__ import annotations

import contextlib
import json
import os
import zlib
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from .cache_owner import as_cache_owner
from .config import Config
from .inputs import Inputs, digest
from .process import read_bytes, replace_file

FOLDER = "inputs"
MOST_TRIED = 8


class KeyedInputs(NamedTuple):
    key: str  # the key that the list is stored under
    inputs: Inputs


class InputLists:
    """The lists of one command. Each has the start of its files' digests, as of the last compile."""

    def __init__(self, config: Config, command_key: str) -> None:
        self.config = config
        self.folder = f"{config.ccache_env['CCACHE_DIR']}/{FOLDER}/{command_key[:2]}"
        self.prefix = command_key[2:34] + "-"

    def _path(self, listed: KeyedInputs) -> str:
        return f"{self.folder}/{self.prefix}{digest(listed)[:16]}"

    def newest(self, skipping: Iterable[KeyedInputs] = ()) -> Iterator[tuple[KeyedInputs, list[str]]]:
        """Yields the lists that were used last, each with its digests. A damaged one is left out."""
        try:
            entries = [entry for entry in os.scandir(self.folder) if entry.name.startswith(self.prefix)]
            entries.sort(key=lambda entry: -entry.stat().st_mtime)
        except OSError:
            return
        skipped = set(map(self._path, skipping))
        for path in [entry.path for entry in entries[:MOST_TRIED] if entry.path not in skipped]:
            with contextlib.suppress(OSError, ValueError, TypeError, zlib.error):
                key, inputs, digests = json.loads(zlib.decompress(read_bytes(path)))
                yield KeyedInputs(key, Inputs(*inputs)), digests

    def touch(self, listed: KeyedInputs) -> bool:
        """Marks the list as used, and returns whether it exists."""
        try:
            os.utime(self._path(listed))
        except OSError:
            return False
        return True

    def write(self, listed: KeyedInputs, digests: list[str]) -> None:
        with as_cache_owner(self.config), contextlib.suppress(OSError):
            os.makedirs(self.folder, exist_ok=True)
            replace_file(self._path(listed), zlib.compress(json.dumps([*listed, digests]).encode(), 1))
