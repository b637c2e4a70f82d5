"""The digests of files. Most compiles of a build read the same headers, so workers share them."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import os
import time

from .files import append_to

# A file may change twice within one tick of its file system's clock, so a young one is not remembered.
SETTLED_SECONDS = 0.1
SETTLED_SECONDS_OF_A_COARSE_CLOCK = 2.0
PIECE = 1 << 20


def hash_file(path: str, start: bytes = b"") -> str:
    digest = hashlib.sha256(start)
    with open(path, "rb", buffering=0) as file:
        while piece := file.read(PIECE):
            digest.update(piece)
    return digest.hexdigest()


class Digests:
    def __init__(self, log: str) -> None:
        self.log, self.offset = log, 0
        self.known: dict[str, str] = {}

    def _catch_up(self) -> None:
        with contextlib.suppress(FileNotFoundError), open(self.log, "rb") as file:
            file.seek(self.offset)
            for line in file.read().split(b"\n")[:-1]:
                signature, _, digest = line.decode().partition("=")
                self.known[signature] = digest
                self.offset += len(line) + 1

    def of(self, path: str, status: os.stat_result) -> str:
        signature = (
            f"{status.st_dev} {status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
        )
        if signature not in self.known:
            self._catch_up()
        if signature in self.known:
            return self.known[signature]
        needed = SETTLED_SECONDS if status.st_ctime_ns % 10**9 else SETTLED_SECONDS_OF_A_COARSE_CLOCK
        is_settled = time.time() - status.st_ctime > needed
        digest = hash_file(path)
        if is_settled:
            append_to(self.log, f"{signature}={digest}\n".encode())
        return digest


@functools.cache
def digests_of_build(state: str) -> Digests:
    return Digests(f"{state}/digests")
