"""The parts of builder images: Python, compilers, CUDA, the framework and other packages.

Each is a folder in one of two volumes, named after all that defines it, and complete once it has a
part.json. Parts share their files with the download caches, and so with each other, as hard links.
Builds mount both volumes read-only. Smoke tests get only `packages`, which has no compiler.
"""

from __future__ import annotations

import fcntl
import importlib
import json
import os
import shutil
import sys
from pathlib import Path

from ..interpreter import ask_framework, python_command
from ..protocol import ROOT, Failure, progress, send
from ..tasks.install import (
    Download,
    InstalledPart,
    InstallRequest,
    InstallResult,
    Inventory,
    InventoryRequest,
    PartRequest,
)
from . import settings

STORES = ("packages", "compilers")
WARNINGS = ".warnings"  # a file of a part, whose lines are repeated whenever the part is used


def read_part(folder: str | Path) -> InstalledPart:
    """A probe's answers are stored under the part's name. Older parts have a boolean among them."""
    record = json.loads((Path(folder) / "part.json").read_text())
    answers = record.get(record["role"], {})
    texts = {key: value if isinstance(value, str) else json.dumps(value) for key, value in answers.items()}
    return {"packages": record["packages"], "size": record["size"], "framework": texts}


def is_ready(part: PartRequest) -> bool:
    return (Path(part["path"]) / "part.json").exists()


def download_cache(part: PartRequest, client: str) -> Path:
    return Path(part["path"]).parent / f".{client}"


def size_of(folder: Path) -> int:
    sizes = {}
    for parent, _, names in os.walk(folder):
        for name in names:
            status = os.lstat(os.path.join(parent, name))
            sizes[status.st_ino] = status.st_size
    return sum(sizes.values())


def check_space(request: InstallRequest) -> None:
    needed = request["spare_size"] + sum(p["estimated_size"] for p in request["parts"] if not is_ready(p))
    free = shutil.disk_usage(ROOT / STORES[0]).free
    if free < needed:
        raise Failure(
            f"No space left on device: this row needs about {needed / 1e9:.1f} GB, "
            f"and the engine has {free / 1e9:.1f} GB free"
        )


def install_part(part: PartRequest, request: Download, python: list[str]) -> None:
    progress(f"installing {part['name']} for {part['arch']}")
    folder = Path(part["path"])
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    packages = importlib.import_module(f".from_{part['source']}", __package__).install(part, request)
    record = {"role": part["name"], "arch": part["arch"], "size": size_of(folder), "packages": packages}
    if part["probe"]["module"]:
        record[part["name"]] = ask_framework(part["probe"], python, {**os.environ, "PYTHONPATH": str(folder)})
    (folder / "part.tmp").write_text(json.dumps(record))
    (folder / "part.tmp").rename(folder / "part.json")


def ensure(part: PartRequest, request: Download, python: list[str]) -> InstalledPart:
    """`python` is the command that runs the part's probe."""
    folder = Path(part["path"])
    if is_ready(part):
        return read_part(folder)
    with open(folder.parent / f".{folder.name}.lock", "w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            progress(f"waiting for another build, which is installing {part['name']} for {part['arch']}")
            fcntl.flock(lock, fcntl.LOCK_EX)
        if not is_ready(part):
            install_part(part, request, python)
    return read_part(folder)


def prepare(request: Download) -> None:
    """Makes the package clients importable and tells them the caller's settings."""
    settings.apply(request)
    ensure(request["installer"], request, [])
    sys.path.insert(0, request["installer"]["path"])
    os.environ["PATH"] = f"{request['installer']['path']}/bin:{os.environ['PATH']}"


def install(request: InstallRequest) -> InstallResult:
    check_space(request)
    prepare(request)
    python = python_command(request["target"])
    parts = {part["name"]: ensure(part, request, python) for part in request["parts"]}
    for part in request["parts"]:
        for file in Path(part["path"]).glob(WARNINGS):
            for text in file.read_text().splitlines():
                send("warning", text)
    return {"parts": parts}


def inventory(_request: InventoryRequest) -> Inventory:
    parts = [file.parent for store in STORES for file in sorted((ROOT / store).glob("*/part.json"))]
    return {
        "parts": {folder.name: read_part(folder) for folder in parts},
        "size": sum(size_of(ROOT / store) for store in STORES),
    }
