"""How the agent talks to tebuild: marked lines of JSON among the output of what it runs."""

from __future__ import annotations

import json
import os
import shlex
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from .tasks.common import FailureReport

ROOT = Path("/opt/tebuild")
TASK_FOLDER = ROOT / "job"
OUTPUT = ROOT / "output"


class Failure(Exception):
    """What failed. tebuild tells the cause from this report and the output before it."""

    def __init__(self, message: str, fix: str = "", status: int = 0) -> None:
        super().__init__(message)
        self.report: FailureReport = {
            "message": message,
            "fix": fix,
            "refused": isinstance(self, Refusal),
            "status": status,
            "memory_kills": 0,
            "missing_requirements": [],
        }


class Refusal(Failure):
    """The request cannot be met, and the message says all."""


def send(event: str, value: object) -> None:
    # In one write, since other processes and threads share the stream.
    print("##tebuild " + json.dumps({event: value}) + "\n", end="", flush=True)


def progress(text: str) -> None:
    send("progress", text)


def run(argv: Sequence[str | Path], what: str, **options: Any) -> str:
    """Runs a program with its output in the log, or returned if `stdout` is a pipe."""
    print("+", shlex.join(map(str, argv)).replace("\n", "\\n"), flush=True)
    done = subprocess.run(argv, stdin=subprocess.DEVNULL, stderr=sys.stdout, text=True, **options)
    if done.returncode != 0:
        raise Failure(f"{what} failed", status=done.returncode)
    return done.stdout or ""


def write_script(path: Path, argv: Sequence[str | Path]) -> None:
    """A program that runs `argv` with its own arguments appended."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if os.path.lexists(path):
        path.unlink()
    path.write_text(f'#!/bin/sh\nexec {shlex.join(map(str, argv))} "$@"\n')
    path.chmod(0o755)
