"""python -m agent.repair WHEEL SCRATCH, where SCRATCH has request.json and receives result.json."""

from __future__ import annotations

import json
import shutil
import sys
import time
from pathlib import Path

from ..interpreter import given_wheels
from ..protocol import Failure
from ..tasks.build import BuildRequest
from ..tasks.repair import RepairResult
from . import binaries, bundle, provenance
from .archive import Wheel, libraries_in


def repair_wheel(request: BuildRequest, file: Path, scratch: Path, result: RepairResult) -> None:
    wanted = request["repair"]
    wheel = Wheel(file, scratch / "tree")
    found = binaries.unpack_all(wheel, request["arch"]) if wanted["strip"] or wanted["relink"] else []
    if wanted["strip"]:  # before patchelf, whose output confuses some versions of strip
        binaries.strip_all(wheel, found)
    bundled: dict[str, Path] = {}
    if wanted["relink"]:
        binaries.unlink_libpython(wheel, found)
        of_needed_wheels = {
            name: folder for each in given_wheels() for name, folder in libraries_in(each).items()
        }
        folders = {**wanted["library_folders"], **of_needed_wheels}
        dropped = [entry for each in found for entry in binaries.relink(wheel, each, found, folders)]
        if wanted["bundle"] and found:
            search = [*dropped, *([f"{wanted['libraries']}/lib"] if wanted["libraries"] else [])]
            bundled = bundle.bundle(
                wheel, request["arch"], [*wanted["exclude"], *of_needed_wheels], search, scratch
            )
    result["bundled"] = sorted(bundled)
    result["without_licence"] = provenance.add_records(wheel, wanted["package"], bundled)
    wheel.write(scratch / file.name)
    shutil.move(scratch / file.name, file)


def main(file: Path, scratch: Path) -> None:
    start = time.monotonic()
    request: BuildRequest = json.loads((scratch / "request.json").read_text())
    result: RepairResult = {
        "seconds": 0,
        "bundled": [],
        "without_licence": [],
        "missing_library": "",
        "problem": "",
    }
    try:
        repair_wheel(request, file, scratch, result)
    except bundle.MissingLibrary as missing:
        result["missing_library"] = str(missing)
    except Failure as failure:
        result["problem"] = str(failure)
    result["seconds"] = time.monotonic() - start
    (scratch / "result.json").write_text(json.dumps(result))


main(Path(sys.argv[1]), Path(sys.argv[2]))
