"""Edits a wheel's binaries as tebuild has decided, bundles libraries, and records where they came from."""

from __future__ import annotations

import os
import shutil
import tempfile
from pathlib import Path

from ..build import toolchain
from ..protocol import OUTPUT, Failure, run
from ..tasks.repair import RepairRequest, RepairResult


def switch_python(request: RepairRequest) -> None:
    """Starts this task again in the Python that has auditwheel, unless it already runs there."""
    tools, packages = request["tools"], request["packages"]
    if os.environ.get("PYTHONPATH") == packages:
        return
    env = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
    path = [f"{tools}/bin", f"{packages}/bin", str(toolchain.PLAIN), str(toolchain.BIN), env["PATH"]]
    python = f"{tools}/bin/python3"
    os.execve(python, [python, "-Bsm", "agent"], env | {"PYTHONPATH": packages, "PATH": ":".join(path)})


def repair_wheel(request: RepairRequest, file: Path, scratch: Path) -> RepairResult:
    # These modules import packages that only the repair's own Python has.
    from . import archive, bundle, provenance

    wheel = archive.Wheel(file, scratch / "tree")
    for member, commands in request["commands"].items():
        unpacked = wheel.unpack(member)
        for command in commands:
            run([*command, unpacked], f"running {command[0]} on {member}")
    bundled = bundle.bundle(wheel, request, scratch) if request["bundle"] else {}
    without_licence = provenance.add_records(wheel, request["package"], bundled)
    wheel.write(scratch / file.name)
    shutil.move(scratch / file.name, file)
    return {"bundled": sorted(bundled), "without_licence": without_licence}


def repair(request: RepairRequest) -> RepairResult:
    switch_python(request)
    try:
        with tempfile.TemporaryDirectory() as scratch:
            return repair_wheel(request, OUTPUT / "dist" / request["file"], Path(scratch))
    except Failure as failure:
        usual_fix = "the log has the details; `bundle`, `cuda_runtime` and `strip` choose what is repaired"
        failure.report["fix"] = failure.report["fix"] or usual_fix
        raise
