"""Repairs a wheel where it was built, while the libraries that it was linked with are still there.

The rest of this package runs in the Python of the `repair` part, with the packages of `repair-packages`.
"""

from __future__ import annotations

import json
import os
import tempfile
from pathlib import Path

from ..protocol import progress, run
from ..tasks.build import BuildRequest
from ..tasks.repair import RepairResult


def repair(request: BuildRequest, wheel: Path) -> RepairResult:
    """Replaces `wheel`, unless the result has a problem."""
    tools, packages = request["repair"]["tools"], request["repair"]["packages"]
    if not tools:
        return {"seconds": 0, "bundled": [], "without_licence": [], "missing_library": "", "problem": ""}
    progress("repairing the wheel")
    env = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
    env |= {"PYTHONPATH": packages, "PATH": f"{tools}/bin:{packages}/bin:{env['PATH']}"}
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "request.json").write_text(json.dumps(request))
        command: list[str | Path] = [f"{tools}/bin/python3", "-s", "-m", __package__, wheel, scratch]
        run(command, "repairing the wheel", cwd=Path(__file__).parents[2], env=env)
        result: RepairResult = json.loads(Path(scratch, "result.json").read_text())
    return result
