"""The environment of `tebuild test --here`: a real virtual environment, which this machine's pip fills."""

from __future__ import annotations

import importlib.metadata
import json
import os
import tempfile
from pathlib import Path

from .. import distributions, interpreter
from ..links import as_pip_takes_it
from ..protocol import Failure, output_of, progress, run, write_script
from ..tasks.test import HereRequest, HereResult, PipInstall

PIP = [str(interpreter.PYTHON), "-m", "pip", "--disable-pip-version-check", "--no-input"]


def variables() -> dict[str, str]:
    """The caller's own, less those that would lead Python out of the environment."""
    env = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "PYTHONHOME")}
    return {**env, "PATH": f"{interpreter.PYTHON.parent}:{env['PATH']}", "VIRTUAL_ENV": str(interpreter.VENV)}


def create(request: HereRequest) -> None:
    try:
        run([request["python_program"], "-m", "venv", interpreter.VENV], "making a virtual environment")
    except Failure as failure:
        failure.report["fix"] = "install the module venv for that Python; Debian has it in python3-venv"
        raise
    interpreter.SITE.symlink_to(interpreter.site_packages(request))


def system_sites(python: str) -> list[Path]:
    printed = output_of(python, "-c", "import json, sys; print(json.dumps(sys.path))")
    folders = [Path(each) for each in json.loads(printed.splitlines()[-1]) if os.path.isabs(each)]
    return [folder for folder in folders if any(folder.glob("*.dist-info"))]


def remove_links(site: Path) -> None:
    """pip would write through a link, into the machine's own packages. It makes none itself."""
    for folder, folders, files in os.walk(site):
        for entry in (Path(folder, name) for name in folders + files):
            if entry.is_symlink():
                entry.unlink()


def link_system_packages(site: Path) -> None:
    """Makes one site-packages, so that an RPATH such as $ORIGIN/../nvidia works."""
    interpreter.link_part(site, distributions.copies_in(site, interpreter.given_wheels()))
    # The machine's own scripts would start its Python, which does not have the wheels.
    for package in importlib.metadata.distributions(path=[str(site)]):
        for entry in package.entry_points:
            script = interpreter.PYTHON.with_name(entry.name)
            if entry.group == "console_scripts" and not script.exists():
                start = f"import sys, {entry.module} as module; sys.exit(module.{entry.attr}())"
                write_script(script, [interpreter.PYTHON, "-c", f"import sys; del sys.path[0]; {start}"])


def pip_install(wanted: PipInstall) -> None:
    """An index may have a password, so it goes into the environment."""
    env = variables()
    if wanted["index"]:
        env["PIP_INDEX_URL"] = wanted["index"]
    if wanted["extra_index"]:
        env["PIP_EXTRA_INDEX_URL"] = f"{env.get('PIP_EXTRA_INDEX_URL', '')} {wanted['extra_index']}".strip()
    run([*PIP, "install", "--", *wanted["specs"]], "installing the test's packages with pip", env=env)


def install_wheels(wheels: list[Path]) -> None:
    """A copy of the same version among the machine's packages would otherwise satisfy pip."""
    options = ["--no-index", "--no-deps", "--ignore-installed"]
    with tempfile.TemporaryDirectory() as folder:
        files = [as_pip_takes_it(wheel, Path(folder)) for wheel in wheels]
        run([*PIP, "install", *options, *files], "installing the wheels with pip", env=variables())


def prepare(request: HereRequest) -> HereResult:
    """Adds to the environment of an earlier call."""
    if not interpreter.VENV.exists():
        create(request)
    site = interpreter.site_packages(request)
    outer = system_sites(request["python_program"]) if request["system_site_packages"] else []
    remove_links(site)
    path_file = site / "tebuild-system.pth"
    path_file.write_text("".join(f"{folder}\n" for folder in outer))
    progress("pip install")
    if wheels := interpreter.given_wheels():
        install_wheels(wheels)
    for wanted in request["installs"]:
        pip_install(wanted)
    path_file.unlink()
    for folder in outer:
        link_system_packages(folder)
    probe, python = request["framework"], [str(interpreter.PYTHON), "-I"]
    is_installed = bool(probe["module"]) and (site / probe["module"]).exists()
    answers = interpreter.ask_framework(probe, python, variables()) if is_installed else {}
    return {"framework": answers, "system_sites": [*map(str, outer)]}
