"""What a task leaves for the shell that may follow its failure: its folder, variables and commands."""

from __future__ import annotations

import contextlib
import json
import os
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

from .protocol import ROOT

PLACE = ROOT / "place.json"
COMMANDS = ROOT / "history"


def quoted(word: str | Path) -> str:
    """Bash's history has one command on each line."""
    text = str(word)
    if "\n" not in text:
        return shlex.quote(text)
    return "$'" + text.replace("\\", "\\\\").replace("'", "\\'").replace("\n", "\\n") + "'"


def enter(folder: str | Path, env: Mapping[str, str]) -> None:
    with contextlib.suppress(OSError):  # a full disk is for the task itself to report
        PLACE.write_text(json.dumps([str(folder), dict(env)]))


def add(argv: Sequence[str | Path], folder: str | Path = "") -> None:
    line = " ".join(map(quoted, argv))
    with contextlib.suppress(OSError), COMMANDS.open("ab") as file:
        file.write(os.fsencode(f"(cd {quoted(folder)} && {line})\n" if folder else f"{line}\n"))


def place() -> tuple[str, dict[str, str]]:
    """A task that failed while it was being set up has entered none."""
    try:
        folder, env = json.loads(PLACE.read_text())
    except (OSError, ValueError):
        return "/project", dict(os.environ)
    return folder, env
