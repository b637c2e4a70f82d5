"""How the agent talks to tebuild: marked lines of JSON among the output of what it runs."""

from __future__ import annotations

import json
import os
import re
import shlex
import subprocess
import sys
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any

from .tasks.common import FailureReport
from .tasks.observations import nothing_observed

# Without a container, a scratch folder stands for its root.
TOP = Path(os.environ.get("TEBUILD_AGENT_TOP", "/"))
ROOT = TOP / "opt/tebuild"
TASK_FOLDER = ROOT / "job"
OUTPUT = ROOT / "output"

# A thread that runs beside others sets `file`, so that its programs' output stays in one piece.
held_output = threading.local()


class Failure(Exception):
    """A task failed. tebuild tells the cause from this report and from the output before it."""

    def __init__(self, message: str, fix: str = "", status: int = 0) -> None:
        super().__init__(message)
        self.report: FailureReport = {
            "message": message,
            "fix": fix,
            "refused": isinstance(self, Refusal),
            "status": status,
            "memory_kills": 0,
            "missing_requirements": [],
            "observed": nothing_observed(),
        }


class Refusal(Failure):
    """The request cannot be met, and the message alone explains why."""


def as_utf8(value: object) -> Any:
    """A file's name need not be UTF-8, but tebuild reads only that. Other bytes in `value` become U+FFFD."""
    return json.loads(re.sub("[\ud800-\udfff]", "\ufffd", json.dumps(value, ensure_ascii=False)))


def send(event: str, value: object) -> None:
    # The line goes out in one write, since other processes and threads share the stream.
    print("##tebuild " + json.dumps({event: as_utf8(value)}) + "\n", end="", flush=True)


def progress(text: str) -> None:
    send("progress", text)


def output() -> IO[str]:
    """Where this thread's programs write."""
    return getattr(held_output, "file", sys.stdout)


def run(argv: Sequence[str | Path], what: str, **options: Any) -> str:
    """Runs a program with its output in the log. If `stdout` is a pipe, that output is returned."""
    print("+ " + shlex.join(map(str, argv)).replace("\n", "\\n") + "\n", end="", file=output(), flush=True)
    if output() is not sys.stdout:
        options.setdefault("stdout", output())
    done = subprocess.run(argv, stdin=subprocess.DEVNULL, stderr=output(), text=True, **options)
    if done.returncode != 0:
        raise Failure(f"{what} failed", status=done.returncode)
    return done.stdout or ""


def output_of(*argv: str | Path) -> str:
    return subprocess.run(argv, capture_output=True, text=True).stdout


def write_shell_script(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)  # it may be a link into a part
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


def write_script(path: Path, argv: Sequence[str | Path]) -> None:
    """Writes a program that runs `argv` with its own arguments appended."""
    write_shell_script(path, f'exec {shlex.join(map(str, argv))} "$@"')
