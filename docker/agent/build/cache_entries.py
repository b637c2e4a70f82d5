"""The files of the compiler cache, as they travel to and from an engine that cannot see the caller's."""

from __future__ import annotations

import contextlib
import os
import shutil
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from ..compiler import input_lists
from ..compiler.cache_owner import as_cache_owner
from ..protocol import OUTPUT, ROOT, TASK_FOLDER
from .toolchain import wrapper_config

CACHE = ROOT / "cache"
GIVEN = TASK_FOLDER / "ccache"
EXPORTED = OUTPUT / "ccache"
MERGED = CACHE / "merged"  # while this file exists, ccache has not counted all entries
UNUSED_LIST_SECONDS = 30 * 24 * 3600


def entries_in(cache: Path) -> Iterator[Path]:
    for folder in [*"0123456789abcdef", input_lists.FOLDER]:
        for path in (cache / folder).rglob("*"):
            if len(path.name) > 24 and "." not in path.name:
                yield path.relative_to(cache)


def copy_entry(entry: Path, source: Path, destination: Path) -> None:
    path = destination / entry
    path.parent.mkdir(parents=True, exist_ok=True)
    Path(shutil.copyfile(source / entry, path.with_name(f".{os.urandom(8).hex()}"))).replace(path)


def take_given() -> None:
    with as_cache_owner(wrapper_config()):
        for entry in entries_in(GIVEN):
            if not (CACHE / entry).exists():
                copy_entry(entry, GIVEN, CACHE)
                MERGED.touch()


def export_used(since: float) -> None:
    """Copies out the entries that were made or used since then. A hit renews the time of its entries."""
    EXPORTED.mkdir()
    for entry in entries_in(CACHE):
        with contextlib.suppress(FileNotFoundError):  # another build made room
            if (CACHE / entry).stat().st_mtime >= since:
                copy_entry(entry, CACHE, EXPORTED)


def tidy() -> None:
    """Drops old entries. This runs after the build, so that nothing goes that the build would have used."""
    for path in (CACHE / input_lists.FOLDER).glob("*/*"):
        with contextlib.suppress(OSError):
            if path.stat().st_mtime < time.time() - UNUSED_LIST_SECONDS:
                path.unlink()
    config = wrapper_config()
    with as_cache_owner(config), contextlib.suppress(OSError):
        MERGED.unlink()
        subprocess.run([config.ccache, "--cleanup"], env=config.ccache_env, capture_output=True)
