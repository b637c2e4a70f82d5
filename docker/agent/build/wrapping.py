"""Installs the wrapper's native programs, and has every compiler in the container go through them."""

from __future__ import annotations

import contextlib
import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from ..protocol import ROOT, run

FOLDER = ROOT / "wrapper"  # native/system.h names it too
CLIENT = FOLDER / "client"
SOURCE = Path(__file__).parents[1] / "compiler/native"
PROGRAMS = ("client", "divert", "observe")
PRELOAD_LIST = ROOT / "../../etc/ld.so.preload"
SYSTEM_LIBRARIES = ROOT / "../../usr/lib"
DIVERT_LIBRARY = "libtebuild-divert.so"


def compile_programs(compiler: str, folder: Path) -> None:
    for name in PROGRAMS:
        command = [
            compiler,
            "-x",
            "c",
            f"{name}.c",
            "-x",
            "none",
            f"@{name}.options",
            "-o",
            str(folder / name),
        ]
        run(command, "compiling the compiler wrapper", cwd=SOURCE)


def install_programs(native_compilers: Sequence[str]) -> bool:
    """tebuild brings the programs for its own arch. Returns False if no compiler can make another's."""
    FOLDER.mkdir()
    if (brought := SOURCE / os.uname().machine).is_dir():
        for name in PROGRAMS:
            Path(shutil.copyfile(brought / name, FOLDER / name)).chmod(0o755)
    elif compiler := next(filter(None, map(shutil.which, native_compilers)), ""):
        compile_programs(compiler, FOLDER)
    return CLIENT.exists()


def write_wrapper(path: Path, compiler: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    # The second line is for a build that gives the file to a shell.
    path.write_text(f'#!{CLIENT} {compiler}\nexec {CLIENT} {compiler} "$0" "$@"\n')
    path.chmod(0o755)


def mark_sizes(compilers: Iterable[str], folder: Path) -> None:
    for number, compiler in enumerate(filter(os.path.exists, compilers)):
        (folder / f"size-{os.path.getsize(compiler)}-{number}").symlink_to(compiler)


def library_for_both_arches(arch: str, target_compiler: Path) -> str:
    """The programs that run under qemu read the same list, so each arch's loader must find its own file."""
    folders = [SYSTEM_LIBRARIES / f"{each}-linux-gnu" for each in (os.uname().machine, arch)]
    folders[1].mkdir(exist_ok=True)  # an image with conda-forge's cross compiler lacks it
    shutil.copyfile(FOLDER / "divert", folders[0] / DIVERT_LIBRARY)
    empty = ["-shared", "-nostdlib", "-x", "assembler", "-Wa,--noexecstack", os.devnull]
    run([target_compiler, *empty, "-o", folders[1] / DIVERT_LIBRARY], "making an empty library")
    return DIVERT_LIBRARY


def installed_library() -> str:
    is_cross_build = any(SYSTEM_LIBRARIES.glob(f"*-linux-gnu/{DIVERT_LIBRARY}"))
    return DIVERT_LIBRARY if is_cross_build else str(FOLDER / "divert")


def divert_compilers(library: str) -> None:
    """A variable would not reach the compilers of a build system that cleans its environment."""
    with PRELOAD_LIST.open("a") as file:
        file.write(f"\n{library}\n")


@contextlib.contextmanager
def until_the_build_ends() -> Iterator[None]:
    """A repair restarts the container, which then has no server."""
    try:
        yield
    finally:
        with contextlib.suppress(FileNotFoundError):
            words = PRELOAD_LIST.read_text().split()
            own = (DIVERT_LIBRARY, str(FOLDER / "divert"))
            PRELOAD_LIST.write_text("".join(f"{word}\n" for word in words if word not in own))
