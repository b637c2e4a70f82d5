"""The build container: sets it up, then builds the project or opens a shell."""

from __future__ import annotations

import contextlib
import json
import os
import resource
import subprocess
import sys
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from .. import history, hooks, interpreter, machine, observe, source, wheel_code
from ..compiler import stand_ins
from ..protocol import OUTPUT, Failure, Refusal
from ..tasks.build import BuildRequest, BuildResult, ShellRequest
from ..tasks.common import Done
from . import (
    cache_entries,
    compile_report,
    cuda_home,
    downloads,
    limited_api,
    linking,
    temporary_names,
    toolchain,
    wrapping,
)

if TYPE_CHECKING:
    from .backend import Backend


def unpack_needed_wheels() -> None:
    for wheel in interpreter.given_wheels():
        with zipfile.ZipFile(wheel) as archive:
            for member in archive.infolist():
                member.filename = wheel_code.site_path(member.filename) or "./"
                path = Path(archive.extract(member, interpreter.SITE))
                if member.external_attr >> 16 & 0o100:
                    path.chmod(0o755)


def set_up(request: BuildRequest) -> Path:
    """Returns the folder to build in."""
    OUTPUT.mkdir()
    interpreter.create_venv(request)
    unpack_needed_wheels()
    temporary_names.install()
    observe.start(request)
    env = toolchain.set_up(request)
    if request["needs_limited_api"]:
        limited_api.mark_full_api()
    path = [toolchain.BIN, interpreter.PYTHON.parent, cuda_home.HOME / "bin", os.environ["PATH"]]
    # The real cmake, not the Python script that starts it.
    path[1:1] = Path(request["tools"]).glob("cmake/data/bin")
    env |= {"PATH": ":".join(map(str, path)), "VIRTUAL_ENV": str(interpreter.VENV), "HOME": "/tmp"}
    os.environ.update(env | request["env"])
    linking.make_loadable(cuda_home.HOME / "lib64")
    if libraries := request["libraries"]:
        linking.announce_libraries(libraries)
        linking.make_loadable(Path(libraries, "lib"))
    cache_entries.take_given()
    history.enter(source.PROJECT / request["directory"], os.environ)
    downloads.provide(request)
    source.complete_repositories()
    return source.PROJECT / request["directory"]


def first_line(argv: list[str | Path], containing: str = "") -> str:
    output = subprocess.run(argv, capture_output=True, text=True).stdout
    return next((line.strip() for line in output.splitlines() if containing in line), "")


def tool_versions(request: BuildRequest) -> dict[str, str]:
    tools = {"gcc": first_line([toolchain.PLAIN / "gcc", "-dumpfullversion"])}
    if request["nvcc"]:
        tools["nvcc"] = first_line([cuda_home.REAL_NVCC, "--version"], "release").rpartition("V")[2]
    return tools


def check_gpu_targets(request: BuildRequest) -> None:
    """Asks nvcc which GPUs it knows, since its CUDA may be newer than tebuild's table."""
    if not request["nvcc"] or not request["sm"]:
        return
    words = subprocess.run([cuda_home.REAL_NVCC, "--help"], capture_output=True, text=True).stdout.split("'")
    known = list(dict.fromkeys(word[3:] for word in words if word.startswith("sm_") and word[3:5].isdigit()))
    if unknown := [sm for sm in request["sm"] if sm not in known]:
        message = f"this row's nvcc does not know sm {', '.join(unknown)}"
        raise Refusal(message, f"choose `sm` from {', '.join(known)}")


def refuse_stand_ins(wheel: Path) -> None:
    with zipfile.ZipFile(wheel) as archive:
        for member in archive.namelist():
            with archive.open(member) as file:
                if next(stand_ins.names_in(file), ""):
                    message = f"{member} was made from a stand-in, which a slice left in a mounted folder"
                    raise Refusal(message, "empty the build folder that --run-arg mounts")


@contextlib.contextmanager
def removing_rehearsed_objects() -> Iterator[None]:
    """Removes a rehearsal's objects, which make would take as up to date if their folder is mounted."""
    try:
        yield
    finally:
        for event in map(json.loads, toolchain.WRAPPER_EVENTS.read_bytes().splitlines()):
            if event["event"] == "rehearsed" and os.path.isfile(event["output"]):
                os.unlink(event["output"])


def start_backend(request: BuildRequest, folder: Path) -> Backend:
    """Does all that comes before the build itself, in a slice too."""
    check_gpu_targets(request)
    hooks.run_commands("before_build", request["settings"]["before_build"], folder, os.environ)
    sys.path.append(request["tools"])
    from .backend import Backend

    backend = Backend(request, folder)
    if request["expected_version"] and (version := backend.version()) != request["expected_version"]:
        message = f"the project says that it is version {version}, not {request['expected_version']}"
        raise Refusal(message, "build from the source of that release, or change --expect-version")
    return backend


def build(request: BuildRequest) -> BuildResult:
    folder = set_up(request)
    with wrapping.until_the_build_ends(), removing_rehearsed_objects():
        return build_in(folder, request)


def build_in(folder: Path, request: BuildRequest) -> BuildResult:
    observe.watch_downloads(request)
    backend = start_backend(request, folder)
    try:
        with compile_report.following(toolchain.WRAPPER_EVENTS) as compiles:
            file = backend.build(OUTPUT / "dist")
    except Failure as failure:
        failure.report["memory_kills"] = compiles.fatal_kills(machine.out_of_memory_kills())
        failure.report["observed"] = observe.report(request, folder, toolchain.WRAPPER_EVENTS, None)
        failure.report["observed"]["requirements"] = failure.report["missing_requirements"]
        raise
    file = hooks.after_build(request["settings"]["after_build"], folder, file)
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    if request["has_own_mounts"] and file.suffix == ".whl":
        refuse_stand_ins(file)
    compile_report.write_list(compiles.compiles)
    cache_entries.tidy()
    return {
        "file": file.name,
        "peak_memory": usage.ru_maxrss * 1024,
        "other_seconds": compiles.other_seconds(usage.ru_utime + usage.ru_stime),
        "tools": tool_versions(request),
        "cache_hits": compiles.hits,
        "cache_misses": compiles.done - compiles.hits,
        "gpu_target_changes": compiles.gpu_target_changes(),
        "native_cpu": compiles.native_cpu_sources(),
        "observed": observe.report(request, folder, toolchain.WRAPPER_EVENTS, file),
    }


def shell(request: ShellRequest) -> Done:
    with contextlib.redirect_stdout(sys.stderr):
        os.chdir(set_up(request["build"]))
    os.execvp(request["command"][0], request["command"])
