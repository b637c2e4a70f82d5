"""Runs the task that task.json names, and reports its result or its failure."""

import importlib
import json
import os
import sys

from .protocol import TASK_FOLDER, Failure, send


def main() -> int:
    task = json.loads((TASK_FOLDER / "task.json").read_text())
    module, function = task["task"].rsplit(".", 1)
    try:
        send("result", getattr(importlib.import_module(f".{module}", __package__), function)(task["request"]))
    except (Failure, OSError) as error:
        send("failure", (error if isinstance(error, Failure) else Failure(str(error))).report)
        return 1
    return 0


status = main()
sys.stdout.flush()
os._exit(status)  # rattler's threads can abort an interpreter that is shutting down
