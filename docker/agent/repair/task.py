"""Strips and relinks a wheel's binaries, bundles their libraries, and records where those came from."""

from __future__ import annotations

import functools
import os
import shutil
import tempfile
from pathlib import Path

from ..build import linking, toolchain
from ..linker.elf import read_elf
from ..protocol import OUTPUT, Failure
from ..tasks.repair import RepairRequest, RepairResult
from . import debug_symbols, edits
from .layout import Binary
from .origins import Library, Origins
from .targets import is_usually_left_out


def switch_python(request: RepairRequest) -> None:
    """Starts this task again in the Python that has the repair's tools, unless it already runs there."""
    tools, packages = request["tools"], request["packages"]
    if os.environ.get("PYTHONPATH") == packages:
        return
    env = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
    path = [f"{tools}/bin", f"{packages}/bin", str(toolchain.PLAIN), str(toolchain.BIN), env["PATH"]]
    python = f"{tools}/bin/python3"
    os.execve(python, [python, "-Bsm", "agent"], env | {"PYTHONPATH": packages, "PATH": ":".join(path)})


def repair_wheel(request: RepairRequest, file: Path, scratch: Path) -> RepairResult:
    # These modules import packages that only the repair's own Python has.
    from . import archive, provenance, relink

    wheel = archive.Wheel(file, scratch / "tree")
    binaries = []
    for each in request["binaries"]:
        elf = read_elf(wheel.unpack(each["member"]))
        if elf and each["is_loadable"]:
            library = Library(each["member"], elf, is_own=True)
            binaries.append(Binary(each["member"], each["installed"], library, each["needless"]))
    origins = Origins(
        linking.link_log(),
        is_left_out=lambda name: is_usually_left_out(request["policy"], name),
        folders=lambda: relink.usual_folders(request),
    )
    if request["relink"]:
        binaries = relink.plan(binaries, origins, request, wheel.info_folder.removesuffix(".dist-info"))
    archives = {Path(path) for binary in binaries for path in origins.archives_in(binary.elf)}

    keeping = functools.partial(debug_symbols.strip_and_keep, folder=scratch / "debug")
    strip = keeping if request["debug_archive"] else edits.strip
    # strip comes first, since patchelf's output confuses some of its versions.
    for each in request["binaries"]:
        if each["strip"]:
            strip(wheel.path_of(each["member"]), each["member"], each["strip"])
            wheel.mark_changed(each["member"])
    debug_symbols.write_archive(scratch / "debug", OUTPUT / request["debug_archive"])
    for binary in binaries if request["relink"] else []:
        relink.carry_out(binary, wheel)
    bundled = {each.member: Path(each.library.path) for each in binaries if each.is_copy}
    without_licence = provenance.add_records(wheel, request["package"], bundled, archives)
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
