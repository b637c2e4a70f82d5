"""Has auditwheel copy the libraries that a wheel needs into it."""

from __future__ import annotations

import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

from elftools.elf.elffile import ELFFile

from ..protocol import Failure, run
from ..tasks.repair import RepairRequest
from .archive import Wheel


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
        raise Failure(
            f"the wheel needs {missing[1]}, which `bundle` cannot find",
            "add its package to `libraries`, or leave it out with `bundle: {exclude: [SONAME]}`",
        )
    if done.returncode != 0:
        print(*done.stdout.splitlines()[-30:], sep="\n", flush=True)
        raise Failure("auditwheel could not bundle the wheel's libraries", status=done.returncode)
    return {copy: Path(original) for original, copy in re.findall(r"Grafting: (.+) -> (.+)", done.stdout)}


def take_changes(wheel: Wheel, before: Path, after: Path) -> None:
    with zipfile.ZipFile(before) as old, zipfile.ZipFile(after) as new:
        unchanged = {(info.filename, info.CRC, info.file_size) for info in old.infolist()}
        for info in sorted(new.infolist(), key=lambda info: info.filename):
            # auditwheel's SBOM knows only Debian's packages, so ours replaces it.
            is_wanted = not info.is_dir() and not info.filename.startswith(wheel.info_folder + "/")
            if is_wanted and (info.filename, info.CRC, info.file_size) not in unchanged:
                wheel.put(info.filename, new.read(info), 0o755)


def has_debug_data(file: Path) -> bool:
    with file.open("rb") as stream:
        return any(each.name.startswith((".debug_", ".zdebug_")) for each in ELFFile(stream).iter_sections())


def bundle(wheel: Wheel, request: RepairRequest, scratch: Path) -> dict[str, Path]:
    """Returns the original of each new member."""
    openmp = Path(subprocess.check_output(["gcc", "-print-file-name=libgomp.so"], text=True).strip())
    # The tag tells auditwheel the arch and the C library, which it cannot find out in a cross build.
    given = scratch / "given" / f"{wheel.file.name.rpartition('-')[0]}-manylinux_2_17_{request['arch']}.whl"
    given.parent.mkdir()
    wheel.write(given, level=0)
    search = [*request["search"], str(openmp.resolve().parent)]
    originals = run_auditwheel(given, request["exclude"], search, scratch / "bundled")
    take_changes(wheel, given, scratch / "bundled" / given.name)
    for name, original in originals.items():
        print(f"bundled {original} as {name}", flush=True)
        if has_debug_data(wheel.path_of(name)):
            run(["strip", "--strip-debug", wheel.path_of(name)], f"stripping {name}")
    return originals
