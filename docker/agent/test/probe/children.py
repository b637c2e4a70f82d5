"""Child processes, for work that may crash, hang or exit, and the files through which they report."""

from __future__ import annotations

import contextlib
import json
import os
import signal
import sys
from collections.abc import Callable
from typing import Any

Record = dict[str, Any]
Send = Callable[[Record], None]


class Journal:
    """Lines of JSON that any process appends, so that a crash loses nothing that came before it."""

    def __init__(self, file: str) -> None:
        self.file = file

    def add(self, topic: str, record: Record) -> None:
        with open(self.file, "a") as stream:
            print(json.dumps([topic, record]), file=stream)

    def clear(self) -> None:
        open(self.file, "w").close()

    def read(self, topic: str) -> list[Record]:
        with open(self.file) as stream:
            return [record for each, record in map(json.loads, stream) if each == topic]


def flush_output() -> None:
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(Exception):  # an import may have closed or replaced it
            stream.flush()


def redirect_output(file: str) -> None:
    """Empties the file, and sends to it what this process prints from now on, in C too."""
    flush_output()
    with open(file, "w") as stream:
        for descriptor in (1, 2):
            os.dup2(stream.fileno(), descriptor)


def limit_time(seconds: int) -> None:
    """SIGALRM ends the process after that time. With 0 there is no limit."""
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.alarm(seconds)


def how_it_ended(status: int) -> str:
    """`status` is negative for a signal, as subprocess has it."""
    names = {each.value: each.name for each in signal.Signals}
    return names.get(-status, f"signal {-status}") if status < 0 else f"exit status {status}"


def in_child(work: Callable[[Send], None], scratch: str) -> tuple[list[Record], str]:
    """What `work` sent from a process of its own, and how that process ended if it did not finish."""
    flush_output()
    journal = Journal(f"{scratch}/child.jsonl")
    journal.clear()
    child = os.fork()
    if child == 0:
        try:
            work(lambda record: journal.add("sent", record))
            journal.add("finished", {})
        except BaseException:
            sys.excepthook(*sys.exc_info())
        finally:
            flush_output()
            os._exit(0)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    return journal.read("sent"), "" if journal.read("finished") else how_it_ended(status)


def take_mark(file: str) -> bool:
    """Whether the driver stub was called since this was last asked."""
    with contextlib.suppress(FileNotFoundError):
        os.unlink(file)
        return True
    return False
