"""Has auditwheel copy the libraries that a wheel needs into it."""

from __future__ import annotations

import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

from ..protocol import Failure
from . import binaries
from .archive import Wheel


class MissingLibrary(Exception):
    """Its text is the soname."""


def run_auditwheel(file: Path, exclude: list[str], search: list[str], output: Path) -> dict[str, Path]:
    """Returns the original of each library that it copied, by the copy's member name."""
    # tebuild chooses the tag, and judges the instruction set, when it verifies the result.
    options = ["--plat=auto", "--no-update-tags", "--disable-isa-ext-check", "--zip-compression-level=0"]
    options += [f"--exclude={pattern}" for pattern in exclude]
    inherited = {name: os.environ[name] for name in ("PATH", "PYTHONPATH")}
    done = subprocess.run(
        [sys.executable, "-m", "auditwheel", "--verbose", "repair", *options, f"--wheel-dir={output}", file],
        env={**inherited, "LD_LIBRARY_PATH": ":".join(search), "LANG": "C.UTF-8"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    )
    if missing := re.search(r'required library "(.+)" could not be located', done.stdout):
        raise MissingLibrary(missing[1])
    if done.returncode != 0:
        last_lines = done.stdout.splitlines()[-30:]
        print(*last_lines, sep="\n", flush=True)
        raise Failure(f"auditwheel could not bundle its libraries: {' '.join(last_lines[-1:])}")
    return {copy: Path(original) for original, copy in re.findall(r"Grafting: (.+) -> (.+)", done.stdout)}


def take_changes(wheel: Wheel, before: Path, after: Path) -> None:
    with zipfile.ZipFile(before) as old, zipfile.ZipFile(after) as new:
        unchanged = {(info.filename, info.CRC, info.file_size) for info in old.infolist()}
        for info in sorted(new.infolist(), key=lambda info: info.filename):
            # Its SBOM knows only Debian's packages, so ours replaces it.
            is_wanted = not info.is_dir() and not info.filename.startswith(wheel.info_folder + "/")
            if is_wanted and (info.filename, info.CRC, info.file_size) not in unchanged:
                wheel.put(info.filename, new.read(info), 0o755)


def bundle(wheel: Wheel, arch: str, exclude: list[str], search: list[str], scratch: Path) -> dict[str, Path]:
    """Returns the original of each new member. `search` comes before the system's folders."""
    openmp = Path(subprocess.check_output(["gcc", "-print-file-name=libgomp.so"], text=True).strip())
    # The tag tells auditwheel the arch and the C library, which it cannot find out in a cross build.
    given = scratch / "given" / f"{wheel.file.name.rpartition('-')[0]}-manylinux_2_17_{arch}.whl"
    given.parent.mkdir()
    wheel.write(given, level=0)
    originals = run_auditwheel(given, exclude, [*search, str(openmp.resolve().parent)], scratch / "bundled")
    take_changes(wheel, given, scratch / "bundled" / given.name)
    for name, original in originals.items():
        print(f"bundled {original} as {name}", flush=True)
        copy = binaries.read_binary(name, wheel.path_of(name), arch)
        if copy and copy.has_debug_data:
            binaries.strip(wheel, name, "--strip-debug")
    return originals
