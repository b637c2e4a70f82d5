"""File locks. Each ends when its file is closed or its process dies."""

from __future__ import annotations

import fcntl
import os
from typing import IO


def lock(path: str, wait: bool = True) -> IO[str]:
    os.makedirs(os.path.dirname(path), exist_ok=True)
    file = open(path, "a+")  # noqa: SIM115 - the caller holds it
    try:
        fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
    except OSError:
        file.close()
        raise
    return file


def try_lock(path: str) -> IO[str] | None:
    try:
        return lock(path, wait=False)
    except BlockingIOError:
        return None


def is_locked(path: str) -> bool:
    if free := try_lock(path):
        free.close()
    return not free
