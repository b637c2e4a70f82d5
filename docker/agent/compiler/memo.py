"""Remembers what was computed from a file, since most compiles of a build read the same headers."""

from __future__ import annotations

import marshal
import os
import time
from collections.abc import Callable
from typing import Generic, TypeVar

from .process import read_bytes, replace_file

T = TypeVar("T")

# A file may change twice within one tick of the file system's clock, so a young one is not remembered.
SETTLED_SECONDS = 2


class FileMemo(Generic[T]):
    def __init__(self, path: str, compute: Callable[[bytes], T]) -> None:
        self.path = path
        self.compute = compute
        self.known = self._load()
        self.added: dict[tuple[int, ...], T] = {}

    def _load(self) -> dict[tuple[int, ...], T]:
        try:
            return dict(marshal.loads(read_bytes(self.path)))
        except FileNotFoundError:
            return {}

    def of(self, path: str) -> T:
        status = os.stat(path)
        signature = (status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        if signature in self.known:
            return self.known[signature]
        settled = time.time() - status.st_ctime > SETTLED_SECONDS
        value = self.compute(read_bytes(path))
        if settled:
            self.known[signature] = self.added[signature] = value
        return value

    def save(self) -> None:
        if self.added:
            replace_file(self.path, marshal.dumps(self._load() | self.added))
            self.added = {}
