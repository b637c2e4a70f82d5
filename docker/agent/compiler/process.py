"""Starts programs and handles files, without the cost of importing subprocess and pathlib."""

from __future__ import annotations

import os
import signal
from collections.abc import Mapping
from typing import NamedTuple


class Cost(NamedTuple):
    seconds: float  # CPU time
    peak_memory: int  # of the largest process
    precompiled: str = ""  # "ready" or "pending", for a file that includes the headers of `precompile`


def run(argv: list[str], env: Mapping[str, str], stdout: str = "", stderr: str = "") -> int:
    """Returns the status as a shell would. `stdout` and `stderr` name files to write to."""
    return measure(argv, env, stdout, stderr)[0]


def measure(argv: list[str], env: Mapping[str, str], stdout: str = "", stderr: str = "") -> tuple[int, Cost]:
    flags = os.O_WRONLY | os.O_CREAT | os.O_TRUNC
    files = [(os.POSIX_SPAWN_OPEN, fd, path, flags, 0o644) for fd, path in ((1, stdout), (2, stderr)) if path]
    # Python ignores these two signals, and a child would inherit that.
    pid = os.posix_spawn(argv[0], argv, env, file_actions=files, setsigdef=(signal.SIGPIPE, signal.SIGXFSZ))
    _, ended, usage = os.wait4(pid, 0)
    status = os.waitstatus_to_exitcode(ended)
    cost = Cost(round(usage.ru_utime + usage.ru_stime, 3), usage.ru_maxrss * 1024)
    return status if status >= 0 else 128 - status, cost


def read_bytes(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read()


def read_text(path: str) -> str:
    """The file may hold any bytes: `write_file` writes the same ones again."""
    return os.fsdecode(read_bytes(path))


def write_file(path: str, contents: str | bytes) -> None:
    with open(path, "wb") as file:
        file.write(os.fsencode(contents))


def replace_file(path: str, contents: str | bytes) -> None:
    """The file changes in one step, so a parallel compile never reads half of it."""
    temporary = f"{os.path.dirname(path)}/.{os.urandom(8).hex()}"
    write_file(temporary, contents)
    os.replace(temporary, path)
