"""The parts of builder images: Python, compilers, CUDA, the framework and other packages.

Each is a folder in one of two volumes, named after its contents, and complete once it has a part.json. The
path that tebuild asks for is a link to it, so requests that resolve to the same packages share one part.
Parts share their files with the download caches, and so with each other, as hard links.
Builds mount both volumes read-only. Smoke tests get only `packages`, which has no compiler.
"""

from __future__ import annotations

import fcntl
import hashlib
import importlib
import json
import os
import platform
import shutil
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from types import ModuleType

from ..interpreter import ask_framework, python_command
from ..protocol import ROOT, Failure, held_output, progress, send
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


def read_part(path: str | Path) -> InstalledPart:
    folder = Path(path).resolve()
    record = json.loads((folder / "part.json").read_text())
    return {
        "packages": record["packages"],
        "size": record["size"],
        "framework": record.get("framework", {}),
        "path": str(folder),
    }


def is_ready(path: str | Path) -> bool:
    return Path(path, "part.json").exists()


def source_of(part: PartRequest) -> ModuleType:
    """The modules are imported late, since the installer's own part has their libraries."""
    return importlib.import_module(f".from_{part['source']}", __package__)


def download_cache(part: PartRequest, client: str) -> Path:
    return Path(part["path"]).parent / f".{client}"


def warnings_file(part: PartRequest) -> Path:
    """Its lines are about the request, and are repeated whenever that is made."""
    return Path(part["path"]).with_suffix(".warnings")


def pending_modules_file(folder: Path) -> Path:
    """It exists while the part has no bytecode, but for the modules that a probe imported."""
    return folder.with_name(f".{folder.name}.uncompiled")


def size_of(folder: Path) -> int:
    sizes = {}
    for parent, _, names in os.walk(folder):
        for name in names:
            status = os.lstat(os.path.join(parent, name))
            sizes[status.st_ino] = status.st_size
    return sum(sizes.values())


def check_space(request: InstallRequest) -> None:
    needed = request["spare_size"] + sum(
        p["estimated_size"] for p in request["parts"] if not is_ready(p["path"])
    )
    free = shutil.disk_usage(ROOT / STORES[0]).free
    if free < needed:
        raise Failure(
            f"No space left on device: this row needs about {needed / 1e9:.1f} GB, "
            f"and the engine has {free / 1e9:.1f} GB free"
        )


def named_after(part: PartRequest, contents: object) -> Path:
    path = Path(part["path"])
    digest = hashlib.sha256(json.dumps(contents).encode()).hexdigest()[:12]
    return path.with_name(f"{path.name.rpartition('-')[0]}-{digest}")


def ensure_at(path: Path, part: PartRequest, make: Callable[[], Path]) -> Path:
    """Calls `make` unless `path` has the part. If that returns another folder, `path` links to it."""
    if is_ready(path):
        return path.resolve()
    with open(path.with_name(f".{path.name}.lock"), "w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            progress(f"waiting for another build, which is installing {part['name']} for {part['arch']}")
            fcntl.flock(lock, fcntl.LOCK_EX)
        if not is_ready(path):
            if path.is_symlink():
                path.unlink()
            shutil.rmtree(path, ignore_errors=True)
            if (folder := make()) != path:
                shutil.rmtree(path, ignore_errors=True)
                path.symlink_to(folder.name)
    return path.resolve()


def complete(folder: Path, part: PartRequest, packages: list[str], python: list[str]) -> Path:
    record: dict[str, object] = {"packages": packages, "size": size_of(folder)}
    if part["probe"]["module"]:
        record["framework"] = ask_framework(part["probe"], python, {**os.environ, "PYTHONPATH": str(folder)})
    (folder / "part.tmp").write_text(json.dumps(record))
    (folder / "part.tmp").rename(folder / "part.json")
    return folder


def install_pins(part: PartRequest, request: Download, python: list[str]) -> Path:
    """Installs exact packages at the part's path, or finds that another folder has the very same files."""
    progress(f"installing {part['name']} for {part['arch']}")
    folder = Path(part["path"])
    folder.mkdir()
    source = source_of(part)
    packages = source.install(part, request)
    if part["source"] != "pypi":
        return complete(folder, part, packages, python)
    # One name and version may be other files on another index, and the same files on a mirror.
    final = named_after(part, [part["python"], source.contents_of(folder)])

    def move_and_complete() -> Path:
        folder.rename(final)
        # Bytecode can take longer than all downloads, and a machine's only build imports little of it.
        if part["arch"] == platform.machine():
            pending_modules_file(final).touch()
        else:
            source.compile_modules(final, part, request)
        return complete(final, part, packages, python)

    return ensure_at(final, part, move_and_complete)


def ensure(part: PartRequest, request: Download, python: list[str]) -> InstalledPart:
    """`python` is the command that runs the part's probe."""

    def resolve_and_install() -> Path:
        source = source_of(part)
        pins = part["pins"] or source.resolve(part, request)
        # A conda pin names its build, which is the same on every mirror.
        indexes = part["indexes"] if part["source"] == "pypi" else ""
        choices = [part["python"], part["glibc"], part["index"], indexes, part["emulates"]]
        path = named_after(part, [sorted(pins), choices])
        pinned: PartRequest = {**part, "pins": pins, "path": str(path)}
        return ensure_at(path, part, lambda: install_pins(pinned, request, python))

    is_used_again = is_ready(part["path"])
    folder = ensure_at(Path(part["path"]), part, resolve_and_install)
    if is_used_again and pending_modules_file(folder).exists():
        source_of(part).compile_modules(folder, part, request)
        pending_modules_file(folder).unlink(missing_ok=True)
    return read_part(folder)


def prepare(request: Download) -> None:
    """Makes the package clients importable and tells them the caller's settings."""
    settings.apply(request)
    ensure(request["installer"], request, [])
    sys.path.insert(0, request["installer"]["path"])
    os.environ["PATH"] = f"{request['installer']['path']}/bin:{os.environ['PATH']}"


def must_follow(part: PartRequest, earlier: PartRequest, request: InstallRequest) -> bool:
    """uv needs the Pythons, and the parts whose versions it keeps to. The other clients go one at a time."""
    if part["source"] != "pypi":
        return part["source"] == earlier["source"]
    programs = [request["native_python"], request["target"]["python_program"], request["target"]["emulator"]]
    needed = [*part["over"], *part["beside"], *part["prefer"], *programs]
    return any(Path(path).is_relative_to(earlier["path"]) for path in needed)


def ensure_all(request: InstallRequest) -> list[InstalledPart]:
    """Parts install side by side, so that one downloads while another unpacks or compiles its modules."""
    python = python_command(request["target"])

    def ensure_after(others: list[Future[InstalledPart]], part: PartRequest) -> InstalledPart:
        for other in others:
            other.result()
        with tempfile.TemporaryFile("a+", errors="replace") as held_output.file:
            try:
                return ensure(part, request, python)
            finally:
                held_output.file.seek(0)
                outputs[part["path"]] = held_output.file.read()

    outputs: dict[str, str] = {}
    started: list[Future[InstalledPart]] = []
    with ThreadPoolExecutor(len(request["parts"]) + 1) as pool:
        for part in request["parts"]:
            pairs = zip(request["parts"], started)
            others = [future for earlier, future in pairs if must_follow(part, earlier, request)]
            started.append(pool.submit(ensure_after, others, part))
    failed = [part for part, future in zip(request["parts"], started) if future.exception()][:1]
    # tebuild finds a failure's cause at the end of the log, so the part whose error is raised comes last.
    for part in request["parts"]:
        if part not in failed:
            print(outputs.get(part["path"], ""), end="", flush=True)
    for part in failed:
        progress(f"{part['name']} could not be installed")
        print(outputs[part["path"]], end="", flush=True)
    return [future.result() for future in started]


def install(request: InstallRequest) -> InstallResult:
    check_space(request)
    prepare(request)
    parts = ensure_all(request)
    for file in filter(Path.exists, map(warnings_file, request["parts"])):
        for text in file.read_text().splitlines():
            send("warning", text)
    return {"parts": parts}


def inventory(_request: InventoryRequest) -> Inventory:
    parts = [file.parent for store in STORES for file in sorted((ROOT / store).glob("*/part.json"))]
    return {
        "parts": {folder.name: read_part(folder) for folder in parts if not folder.is_symlink()},
        "size": sum(size_of(ROOT / store) for store in STORES),
    }
