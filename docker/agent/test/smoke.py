"""The test task: pip installs the wheels in a container, and they are then examined or given a command."""

from __future__ import annotations

import ctypes
import json
import os
import shutil
from pathlib import Path

from .. import distributions, driver_stub, history, hooks, interpreter, source, wheel_code
from ..links import as_pip_takes_it, link_into
from ..protocol import ROOT, TASK_FOLDER, Failure, progress, run
from ..tasks.test import TestRequest, TestResult, WheelToTest
from . import here, repeat, source_copy
from .first_use import DRIVER_MARK, Installation, empty_result, examine

WHEELS = TASK_FOLDER / "wheels"
SCRATCH = ROOT / "test"
STUBS = ROOT / "stubs"
SECONDS_FOR_AN_IMPORT = 300
EMULATION_SLOWDOWN = 6


def create_environment(request: TestRequest) -> dict[str, str]:
    env = {**os.environ, "PATH": f"{interpreter.PYTHON.parent}:{os.environ['PATH']}", "HOME": "/tmp"}
    # An image's PYTHONPATH may have a copy of the package, so its folders are treated as its site-packages.
    entries = env.pop("PYTHONPATH", "").split(":")
    folders = [entry for entry in entries if os.path.isabs(entry) and os.path.isdir(entry)]
    if archives := [entry for entry in entries if os.path.isfile(entry)]:
        env["PYTHONPATH"] = ":".join(archives)
    request["image_site"] = folders + request["image_site"]
    interpreter.create_venv(request, as_installed=True)
    interpreter.add_system_zlib(request)
    return {**env, **request["env"]}


def before_overrides(request: TestRequest, env: dict[str, str]) -> dict[str, str]:
    """A user replaces a library that the framework pins after the install, so pip must still see that one."""
    if not request["overridden"]:
        return env
    folder = SCRATCH / "pinned"
    for part in request["overridden"]:
        link_into(folder, Path(part).glob("nvidia_*.dist-info"))
    return {**env, "PYTHONPATH": ":".join(filter(None, [str(folder), env.get("PYTHONPATH")]))}


def install(wheels: list[WheelToTest], env: dict[str, str]) -> None:
    """Installs the wheels by requirement, as a user does, and checks that pip took these very files."""
    progress("pip install")
    report = SCRATCH / "pip.json"
    pip = [str(interpreter.PYTHON), "-m", "pip", "--isolated", "--disable-pip-version-check", "install"]
    files = {wheel["file"]: as_pip_takes_it(WHEELS / wheel["file"], SCRATCH / "plain") for wheel in wheels}
    pip += sorted({f"--find-links={file.parent}" for file in files.values()})
    pip += ["--no-index", "--no-compile", "--root-user-action=ignore"]
    wanted = [f"{wheel['package']}=={wheel['version']}" for wheel in wheels]
    history.enter("/tmp", env)
    history.add([*pip, *wanted])
    run([*pip, f"--report={report}", *wanted], "installing the wheels with pip", env=env)
    taken = {each["download_info"]["url"] for each in json.loads(report.read_text())["install"]}
    for wheel in wheels:
        if files[wheel["file"]].as_uri() not in taken:
            raise Failure(
                f"pip did not install {wheel['file']}: it found another copy of {wheel['package']}",
                "remove that copy from the row's `image`, or from PYTHONPATH in `test.env`",
            )


def has_driver() -> bool:
    try:
        return bool(ctypes.CDLL(driver_stub.SONAME))
    except OSError:
        return False


def without_gpu(request: TestRequest, env: dict[str, str]) -> dict[str, str]:
    """The tests that need no GPU get none, so that they mean the same on every machine."""
    if request["is_here"] and has_driver():
        return {**env, "CUDA_VISIBLE_DEVICES": ""}
    if request["has_cuda"]:
        driver_stub.write(STUBS, interpreter.SITE, request["arch"], SCRATCH / DRIVER_MARK)
    folders = [env.get("LD_LIBRARY_PATH"), str(STUBS)]
    return {**env, "LD_LIBRARY_PATH": ":".join(filter(None, folders))}


def run_project_tests(request: TestRequest, env: dict[str, str]) -> None:
    # The package's name counts too, since the wheel may be missing the module of that name.
    names = {*request["imports"], *(wheel["package"].replace("-", "_") for wheel in request["wheels"])}
    wheels = [WHEELS / wheel["file"] for wheel in request["wheels"]]
    names = wheel_code.top_levels(names) - {request["framework"]}
    source_copy.hide_what_wheels_need(source.top(), wheels, names, interpreter.SITE)
    texts = [*(word for command in request["project_tests"] for word in command), *request["env"].values()]
    folder = source_copy.move(SCRATCH / "source", texts) / request["directory"]
    hooks.run_commands("test.command", request["project_tests"], folder, without_gpu(request, env))


def tools_beside_the_wheels(request: TestRequest) -> set[str]:
    """The packages that are installed for another reason than the wheels or the row's framework."""
    in_parts = {name for part in request["site"] for name in distributions.installed_in(Path(part))}
    in_image = {name for site in request["image_site"] for name in distributions.installed_in(Path(site))}
    return {"pip", *(in_image - in_parts)}


def test(request: TestRequest) -> TestResult:
    shutil.rmtree(SCRATCH, ignore_errors=True)  # without a container, an earlier task has left one
    SCRATCH.mkdir()
    if request["is_here"]:
        env = {**here.variables(), **request["env"]}
        os.chdir(SCRATCH)
    else:
        env = create_environment(request)
        os.chdir("/tmp")
        install(request["wheels"], before_overrides(request, env))
    if request["command"]:
        progress(request["command"][0])
        history.enter("/tmp", env)
        history.add(request["command"])
        run(["env", *request["command"]], "the GPU test", env=env)
        return empty_result()
    if request["project_tests"]:
        run_project_tests(request, env)
        return empty_result()
    installation = Installation(
        python=interpreter.PYTHON,
        prefix=interpreter.VENV,
        site=interpreter.site_packages(request),
        wheels=WHEELS,
        scratch=SCRATCH,
        env=without_gpu(request, env),
        seconds=SECONDS_FOR_AN_IMPORT * (EMULATION_SLOWDOWN if request["emulator"] else 1),
        linked=[*map(Path, request["site"] + request["image_site"])],
        root=ROOT,
        stubs=STUBS,
        tools=tools_beside_the_wheels(request) if request["hides_undeclared"] else set(),
    )
    history.enter("/tmp", installation.env)
    result = examine(installation, request)
    repeat.add_to_history(request, result, installation.prefix)
    result["has_compiler"] = any(map(shutil.which, ("cc", "gcc", "c++", "g++", "nvcc")))
    return result
