"""Commands that repeat what the probe found wrong, for the history of a shell."""

from __future__ import annotations

from pathlib import Path

from .. import history
from ..tasks.test import TestRequest, TestResult


def add_to_history(request: TestRequest, result: TestResult, prefix: Path) -> None:
    """The likeliest cause goes last, where a shell's arrow key finds it first."""
    first = [request["framework"]] if request["framework"] else []
    if request["imports"]:
        history.add(["python", "-c", "import " + ", ".join(dict.fromkeys(first + request["imports"]))])
    files = {
        (wheel["package"], each["path"]): prefix / each["installed"]
        for wheel in request["wheels"]
        for each in wheel["libraries"]
    }
    for load in result["loads"]:
        if load["message"] or load["crash"] or not load["loaded"]:
            file = str(files[load["package"], load["path"]])
            history.add(["python", "-c", f"import {', '.join([*first, 'ctypes'])}; ctypes.CDLL({file!r})"])
    for report in sorted(result["imports"], key=lambda each: each["kind"] == "named"):
        if report["error"] and report["module"]:
            history.add(["python", "-c", "import " + ", ".join(dict.fromkeys([*first, report["module"]]))])
