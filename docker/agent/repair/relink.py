"""Makes each binary of a wheel reach, where it is installed, the libraries that it was linked with."""

from __future__ import annotations

import shutil
from posixpath import basename

from auditwheel.lddtree import parse_ld_so_conf

from ..protocol import output_of
from ..tasks.repair import RepairRequest
from . import edits, routes
from .archive import Wheel
from .layout import Binary, Layout
from .origins import Origins
from .targets import Chooser

# The installer gives it the environment's Python, which ignores two signals that a program would inherit.
LAUNCHER = """\
#!python
import os
import signal
import sys

signal.signal(signal.SIGPIPE, signal.SIG_DFL)
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
programs = [os.path.join(folder, {member!r}) for folder in sys.path]
os.execv(next(filter(os.path.exists, programs)), sys.argv)
"""


def usual_folders(request: RepairRequest) -> list[str]:
    """Those of `libraries`, of the compiler, and of the system."""
    own = [request["libraries"] + "/lib"] if request["libraries"] else []
    compilers = output_of("gcc", "-print-search-dirs").partition("libraries: =")[2].strip().split(":")
    return [*own, *filter(None, compilers), *parse_ld_so_conf("/etc/ld.so.conf"), "/usr/lib64", "/usr/lib"]


def plan(members: list[Binary], origins: Origins, request: RepairRequest, stem: str) -> list[Binary]:
    """Returns the members and the copies, each with what is to become of it. No file is changed yet."""
    layout = Layout(request["policy"], members)
    chooser = Chooser(layout, origins, request["policy"], stem, request["bundle"])
    chooser.choose_all()
    binaries = list(layout.binaries.values())
    for binary in binaries:
        binary.rpath = chooser.lasting_entries(binary)
        if routes.needs_moving(binary, layout):
            routes.move(binary, f"{stem.partition('-')[0]}.scripts/{basename(binary.member)}", layout)
        routes.route(binary, layout)
    routes.separate_modules(layout)
    for binary in binaries:
        routes.separate_namesakes(binary, layout)
    return sorted(binaries, key=lambda binary: binary.member)


def carry_out(binary: Binary, wheel: Wheel) -> None:
    file = wheel.path_of(binary.member)
    if binary.is_copy:
        shutil.copyfile(binary.elf.file, file)
        wheel.mark_changed(binary.member, 0o755)
        print(f"bundled {binary.library.path} as {binary.member}", flush=True)
        if binary.elf.has_debug_data:
            edits.strip(file, binary.member, ["--strip-debug"])
    elif (built := binary.library.path) != binary.member:
        wheel.path_of(built).replace(file)
        wheel.mark_changed(binary.member, 0o755)
        wheel.put(built, LAUNCHER.format(member=binary.member).encode())
    if edits.patchelf_options(binary):
        edits.relink(file, binary)
        wheel.mark_changed(binary.member)
