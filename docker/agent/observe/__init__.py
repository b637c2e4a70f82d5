"""Watches a project's build, so that tebuild can tell which change to the release file would mend it."""

from __future__ import annotations

import ast
import contextlib
import json
import re
import zipfile
from pathlib import Path
from typing import Any

from .. import proxy, source, wheel_code
from ..interpreter import SITE
from ..protocol import ROOT
from ..tasks.build import BuildRequest
from ..tasks.observations import Observations, nothing_observed
from . import build_options, hook, variables

FOLDER = ROOT / "observed"
LIBRARY = re.compile(r"(^|/)lib[^/.]*\.so$")
KERNEL_SUFFIXES = (".cu", ".cuh", ".ptx")
RUN_TIME_COMPILER = b"nvrtcCompileProgram"


def tops() -> list[str]:
    return [f"{source.PROJECT}/", f"{source.PROJECT.parent / 'repository'}/"]


def place_of(file: str, line: int) -> str:
    return f"{next((file[len(top) :] for top in tops() if file.startswith(top)), file)}:{line}"


def start(request: BuildRequest) -> None:
    """The build's Python must be set up."""
    FOLDER.mkdir()
    (FOLDER / hook.JOURNAL).touch()
    for path in (FOLDER, FOLDER / hook.JOURNAL):
        path.chmod(0o777)  # a build may change its user
    numbers = [int(sm.rstrip("af")) for sm in request["sm"] if request["settings"]["assume_gpu"]]
    arguments = (str(FOLDER), tops(), max(numbers, default=0))
    code = f"compile(open({hook.__file__!r}).read(), {hook.__file__!r}, 'exec')"
    line = f"import os; names = {{'__name__': 'tebuild'}}; exec({code}, names); names['start']{arguments!r}"
    (SITE / "tebuild-observe.pth").write_text(line + "\n")


def watch_downloads(request: BuildRequest) -> None:
    """Only `init` asks for this, since a build may treat the proxy's 404 unlike a missing network."""
    if "TEBUILD_WATCH_DOWNLOADS" in request["env"] and not request["has_network"]:
        proxy.start()
        proxy.stand_in_for_missing_clients()


def named_gpus(calls: list[dict[str, str]]) -> str:
    """The targets of nvcc's options, as a row's `sm`. An -arch with no -code also gives PTX."""
    native: set[str] = set()
    ptx: set[str] = set()
    for call in calls:
        codes = " ".join(call[option] for option in ("-gencode", "-code"))
        codes = re.sub(r"arch=\w+", "", codes).strip() or call["-arch"].replace("sm_", "compute_")
        native.update(re.findall(r"(?:sm|compute|lto)_(\d+[af]?)", codes))
        ptx.update(re.findall(r"compute_(\d+[af]?)", codes))
    return ";".join(
        sm + "+PTX" * (sm in ptx) for sm in sorted(native, key=lambda sm: (int(sm.rstrip("af")), sm))
    )


def add_compiles(observed: Observations, events: list[dict[str, Any]]) -> None:
    calls = [event for event in events if event["event"] == "nvcc"]
    observed["cuda_sources"] = sorted({file for call in calls for file in call["sources"]})
    observed["gpus"] = named_gpus([call["gpus"] for call in calls])
    observed["rejected_gpu"] = next((each["target"] for each in events if each["event"] == "rejected"), "")


def add_contents(observed: Observations, wheel: Path, asks_for_gpus: bool) -> None:
    with zipfile.ZipFile(wheel) as archive:
        members = archive.namelist()
        observed["kernel_texts"] = [name for name in members if name.endswith(KERNEL_SUFFIXES)]
        if asks_for_gpus and not observed["cuda_sources"]:
            binaries = [name for name in members if ".so" in name]
            observed["kernel_texts"] += [name for name in binaries if RUN_TIME_COMPILER in archive.read(name)]
    observed["wheel"] = wheel.name
    modules = {
        wheel_code.module_name(wheel_code.site_path(name)) for name in members if not LIBRARY.search(name)
    }
    observed["modules"] = sorted({module.partition(".")[0] for module in modules} - {""})


def backend_of(folder: Path) -> str:
    file = folder / "pyproject.toml"
    text = file.read_text(errors="replace") if file.exists() else ""
    named = re.search(r"""^[ \t"']*build-backend["' \t]*=[ \t]*["']([\w.]+)""", text, re.MULTILINE)
    return named[1] if named else "setuptools.build_meta"


def add_settings(observed: Observations, folder: Path) -> None:
    journal = [ast.literal_eval(line) for line in (FOLDER / hook.JOURNAL).read_text().splitlines()]
    notes = [variables.Note(*entry) for entry in journal]
    observed["gpu_questions"] = {it.name: place_of(it.file, it.line) for it in notes if it.kind == "gpu"}
    observed["addresses"] = [it.name for it in notes if it.kind == "address"]
    settings = variables.settings_in(notes, place_of) + build_options.of_cmake(
        FOLDER, folder, tops(), place_of
    )
    if observed["backend"] == "mesonpy" or any(FOLDER.glob("meson-*")):
        settings += build_options.of_meson(FOLDER, folder)
    for setting in settings:
        setting["value"] = hook.without_secret(setting["value"])
    observed["settings"] = settings


def report(request: BuildRequest, folder: Path, wrapper_events: Path, built: Path | None) -> Observations:
    """`folder` is the one that was built, and `built` is None after a failure.

    The build could write to all that is read here. What cannot be read is left out, and fails nothing.
    """
    observed = nothing_observed()
    with contextlib.suppress(Exception):
        observed["backend"] = backend_of(folder)
        add_settings(observed, folder)
    with contextlib.suppress(Exception):
        observed["addresses"] = [] if request["has_network"] else proxy.refused() or observed["addresses"]
        add_compiles(observed, [json.loads(line) for line in wrapper_events.read_bytes().splitlines()])
        if built and zipfile.is_zipfile(built):
            add_contents(observed, built, bool(request["sm"]))
    return observed
