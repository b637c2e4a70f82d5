"""The target's Python: a virtual environment over the parts, under qemu if its arch is foreign."""

from __future__ import annotations

import json
import shlex
import shutil
import subprocess
import zipfile
from collections.abc import Mapping, Set
from pathlib import Path

from .distributions import Distribution, copies_in, distribution_of
from .links import link_into
from .protocol import ROOT, TASK_FOLDER, run, write_shell_script
from .tasks.common import FrameworkProbe, TargetPython
from .wheel_code import site_path

VENV = ROOT / "venv"
PYTHON = VENV / "bin/python"
# This path has no Python version, so that the compiler cache hits from one Python to the next.
SITE = ROOT / "site"

# neoverse-n1 is a server CPU without pointer authentication or SVE, both of which are slow to emulate.
QEMU_CPUS = {"aarch64": "neoverse-n1", "x86_64": "max"}


def emulator(request: TargetPython) -> list[str]:
    if not request["emulator"]:
        return []
    arch, part = request["arch"], request["emulator"]
    qemu, libraries = f"{part}/usr/bin/qemu-{arch}-static", f"{part}/usr/{arch}-linux-gnu"
    return [qemu, "-cpu", QEMU_CPUS[arch], "-L", libraries]


def python_command(request: TargetPython) -> list[str]:
    return [*emulator(request), request["python_program"]]


def ask_framework(probe: FrameworkProbe, python: list[str], env: Mapping[str, str]) -> dict[str, str]:
    questions = ", ".join(f"{name!r}: {expression}" for name, expression in probe["expressions"].items())
    script = f"import json, {probe['module']}; print(json.dumps({{{questions}}}))"
    command = [*python, "-W", "ignore", "-c", script]
    output = run(command, f"importing {probe['module']}", env=env, stdout=subprocess.PIPE)
    return dict(json.loads(output.splitlines()[-1]))


def given_wheels() -> list[Path]:
    return sorted(TASK_FOLDER.glob("wheels/*.whl"))


def site_packages(request: TargetPython) -> Path:
    return VENV / f"lib/python{request['python']}/site-packages"


def write_launcher(request: TargetPython) -> None:
    program = Path(request["python_program"]).resolve()
    PYTHON.parent.mkdir(parents=True)
    if request["emulator"]:
        # With -0, sys.executable is this script: child Pythons start with no binfmt registration.
        qemu = shlex.join(emulator(request))
        write_shell_script(PYTHON, f'exec {qemu} -0 "$0" {shlex.quote(str(program))} "$@"')
    else:
        PYTHON.symlink_to(program)
    for alias in {"python3", f"python{request['python']}", f"python{request['python'].rstrip('t')}"}:
        PYTHON.with_name(alias).symlink_to("python")
    (VENV / "pyvenv.cfg").write_text(f"home = {program.parent}\ninclude-system-site-packages = false\n")


def add_system_zlib(request: TargetPython) -> None:
    """Every manylinux system has zlib, and cuDNN needs it, but Debian's cross packages have none."""
    if request["emulator"]:
        folder = Path(f"/usr/lib/{request['arch']}-linux-gnu")
        folder.mkdir(exist_ok=True)
        shutil.copy(Path(request["python_program"]).resolve().parents[1] / "lib/libz.so.1", folder)


def link_part(part: Path, copies: Set[str] = frozenset()) -> None:
    """Adds the packages of a part, except those of which an earlier part had another version."""
    present = {distribution_of(entry) for entry in SITE.iterdir()} - {""}
    hidden = {"bin", "part.json", *copies}
    for entry in part.iterdir():
        if distribution_of(entry) in present:
            hidden.add(entry.name)
            tops = {file.split("/")[0] for file in Distribution(entry).files()}
            hidden |= {top for top in tops if (part / top / "__init__.py").exists() and top != "nvidia"}
    link_into(SITE, (entry for entry in part.iterdir() if entry.name not in hidden))
    link_into(PYTHON.parent, part.glob("bin/*"))


def create_venv(request: TargetPython, as_installed: bool = False) -> None:
    """Makes one site-packages, as after a real install, so that an RPATH such as $ORIGIN/../nvidia works.

    With `as_installed` it lies inside the environment and SITE is the link, so that an RPATH can leave it.
    """
    write_launcher(request)
    real, link = (site_packages(request), SITE) if as_installed else (SITE, site_packages(request))
    site_packages(request).parent.mkdir(parents=True)
    real.mkdir()
    link.symlink_to(real)
    # The wheels' own folders must be real ones, even where a part has a namespace of that name.
    for wheel in given_wheels():
        with zipfile.ZipFile(wheel) as archive:
            for folder in {site_path(name).rpartition("/")[0] for name in archive.namelist()}:
                if not folder.split("/")[0].endswith((".dist-info", ".data")):
                    (SITE / folder).mkdir(parents=True, exist_ok=True)
    for part in request["site"]:
        link_part(Path(part))
    for site in map(Path, request["image_site"]):
        link_part(site, copies_in(site, given_wheels()))
