"""The lists of inputs that each command has had, in files of the cache folder.

No two lists have the same name, so merging two caches loses none. A list also has the state that its
inputs were last in, to tell which of them has changed.
"""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import zlib
from collections.abc import Iterator
from typing import NamedTuple

from .cache_owner import as_cache_owner
from .config import Config
from .files import read_bytes, replace_file
from .inputs import Inputs, State, digest

FOLDER = "inputs"
MOST_TRIED = 24
SEAL_BYTES = 32


class KeyedInputs(NamedTuple):
    key: str  # the key that led to the list
    inputs: Inputs


class StoredList(NamedTuple):
    listed: KeyedInputs
    state: State  # only the start of each digest
    path: str


def shortened(state: State) -> State:
    return {name: value[-8:] for name, value in state.items()}


class InputLists:
    """The lists of one command. A file begins with a digest of the command's key and of the rest."""

    def __init__(self, config: Config, command_key: str) -> None:
        self.config, self.command_key = config, command_key
        self.folder = f"{config.ccache_env['CCACHE_DIR']}/{FOLDER}/{command_key[:2]}"
        self.prefix = command_key[2:34] + "-"

    def _seal(self, body: bytes) -> bytes:
        return hashlib.sha256(self.command_key.encode() + body).digest()

    def newest(self) -> Iterator[StoredList]:
        """Yields the lists that were used last. A damaged one, or another command's, is left out."""
        try:
            paths = [
                f"{self.folder}/{name}" for name in os.listdir(self.folder) if name.startswith(self.prefix)
            ]
            paths.sort(key=os.path.getmtime, reverse=True)
        except OSError:
            return
        for path in filter(os.path.isfile, paths[:MOST_TRIED]):
            try:
                data = read_bytes(path)
            except OSError:
                continue
            if data[:SEAL_BYTES] == self._seal(data[SEAL_BYTES:]):
                key, inputs, state = json.loads(zlib.decompress(data[SEAL_BYTES:]))
                yield StoredList(KeyedInputs(key, Inputs(*inputs)), state, path)

    def write(self, listed: KeyedInputs, state: State) -> None:
        body = zlib.compress(json.dumps([*listed, shortened(state)]).encode(), 1)
        with as_cache_owner(self.config), contextlib.suppress(OSError):
            os.makedirs(self.folder, exist_ok=True)
            replace_file(f"{self.folder}/{self.prefix}{digest(listed)[:16]}", self._seal(body) + body)
