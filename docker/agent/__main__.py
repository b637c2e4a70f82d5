"""Runs the task that job.json names, and reports its result or its failure."""

import errno
import importlib
import json
import os
import sys

from .protocol import JOB, Failure, send


def main() -> int:
    job = json.loads((JOB / "job.json").read_text())
    module, function = job["task"].split(".")
    try:
        send("result", getattr(importlib.import_module(f".{module}", __package__), function)(job))
    except Failure as failure:
        send("failure", failure.report)
        return 1
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        send("failure", Failure(str(error), kind="disk").report)
        return 1
    return 0


status = main()
sys.stdout.flush()
os._exit(status)  # rattler's threads can abort an interpreter that is shutting down
