"""The parts of builder images: Python, compilers, CUDA, torch and other packages.

Each is a folder in one of two volumes, named after all that defines it, and complete once it has a
part.json. Parts share their files with the download caches, and so with each other, as hard links.
Builds mount both volumes read-only. Smoke tests get only `packages`, which holds no compiler.
"""

from __future__ import annotations

import fcntl
import functools
import importlib
import json
import os
import shutil
import sys
from pathlib import Path

from . import settings
from .protocol import ROOT, Failure, Json, progress

STORES = ("packages", "compilers")
SPARE_BYTES = 10**9


def read_part(folder: str | Path) -> Json:
    record: Json = json.loads((Path(folder) / "part.json").read_text())
    return record


def is_ready(part: Json) -> bool:
    return (Path(part["path"]) / "part.json").exists()


def download_cache(part: Json, client: str) -> Path:
    return Path(part["path"]).parent / f".{client}"


def size_of(folder: Path) -> int:
    sizes = {}
    for parent, _, names in os.walk(folder):
        for name in names:
            status = os.lstat(os.path.join(parent, name))
            sizes[status.st_ino] = status.st_size
    return sum(sizes.values())


def check_space(parts: list[Json]) -> None:
    needed = SPARE_BYTES + sum(part["estimate"] for part in parts if not is_ready(part))
    free = shutil.disk_usage(ROOT / STORES[0]).free
    if free < needed:
        message = f"this row needs about {needed / 1e9:.1f} GB, and the engine has {free / 1e9:.1f} GB free"
        raise Failure(message, kind="disk")


def install(part: Json, job: Json) -> Json:
    folder = Path(part["path"])
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    record: Json = importlib.import_module(f".from_{part['source']}", __package__).install(part, job)
    return {"role": part["role"], "arch": part["arch"], "size": size_of(folder), **record}


def ensure(part: Json, job: Json) -> Json:
    folder = Path(part["path"])
    with open(folder.parent / f".{folder.name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not is_ready(part):
            progress(f"installing {part['role']} for {part['arch']}")
            record = settings.with_retries(functools.partial(install, part, job))
            (folder / "part.tmp").write_text(json.dumps(record))
            (folder / "part.tmp").rename(folder / "part.json")
    return read_part(folder)


def prepare(job: Json) -> None:
    """Makes the package clients importable and tells them the host's settings."""
    settings.apply(job)
    ensure(job["installer"], job)
    sys.path.insert(0, job["installer"]["path"])
    os.environ["PATH"] = f"{job['installer']['path']}/bin:{os.environ['PATH']}"


def provide(job: Json) -> Json:
    check_space(job["parts"])
    prepare(job)
    return {part["role"]: ensure(part, job) for part in job["parts"]}


def inventory(_job: Json) -> Json:
    parts = [file.parent for store in STORES for file in sorted((ROOT / store).glob("*/part.json"))]
    return {
        "parts": {folder.name: read_part(folder) for folder in parts},
        "size": sum(size_of(ROOT / store) for store in STORES),
    }
