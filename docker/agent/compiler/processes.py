"""The processes that a compile has started, as /proc shows them."""

from __future__ import annotations

import contextlib
import os
from typing import NamedTuple

from .files import read_text


class Process(NamedTuple):
    parent: int
    seconds: float  # CPU time
    memory: int  # resident


def read_process(number: int) -> Process:
    fields = read_text(f"/proc/{number}/stat").rpartition(")")[2].split()
    seconds = (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
    return Process(int(fields[1]), seconds, int(fields[21]) * os.sysconf("SC_PAGE_SIZE"))


def send_signal(number: int, signal: int) -> None:
    with contextlib.suppress(ProcessLookupError):
        os.kill(number, signal)


class Descendants:
    """A build may have a thousand processes, so those of other compiles are read only once."""

    def __init__(self, ancestor: int) -> None:
        self.ancestor = ancestor
        self.others: set[int] = set()

    def read(self) -> dict[int, Process]:
        present = {int(name) for name in os.listdir("/proc") if name.isdigit()}
        processes = {}
        for number in present - self.others:
            with contextlib.suppress(OSError, IndexError):
                processes[number] = read_process(number)
        found = [self.ancestor]
        for parent in found:
            found += [number for number, process in processes.items() if process.parent == parent]
        self.others = present.difference(found)
        return {number: processes[number] for number in found[1:]}
