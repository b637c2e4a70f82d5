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

Json = dict[str, Any]

ROOT = Path("/opt/tebuild")
JOB = ROOT / "job"
OUTPUT = ROOT / "output"


class Failure(Exception):
    """Without a `kind`, tebuild tells the cause from the log."""

    def __init__(self, message: str, fix: str = "", kind: str = "", **details: Any) -> None:
        super().__init__(message)
        self.report = {"message": message, "fix": fix, "kind": kind, **details}


def send(event: str, value: object) -> None:
    print("##tebuild " + json.dumps({event: value}), flush=True)


def progress(text: str) -> None:
    send("progress", text)


def run(argv: Sequence[str | Path], what: str, **options: Any) -> str:
    """Runs a program with its output in the log, or returned if `stdout` is a pipe."""
    print("+", shlex.join(map(str, argv)), flush=True)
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
