"""Starts programs, without the cost of importing subprocess."""

from __future__ import annotations

import os
import signal
from collections.abc import Mapping
from typing import NamedTuple


class Cost(NamedTuple):
    seconds: float  # of CPU
    peak_memory: int  # of the largest process
    precompiled: str = ""  # the state of the headers of `precompile`, for a file that includes them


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


def read_text(path: str) -> str:
    """Any bytes, which os.fsencode gives back."""
    with open(path, "rb") as file:
        return os.fsdecode(file.read())


def write_text(path: str, text: str) -> None:
    with open(path, "wb") as file:
        file.write(os.fsencode(text))
