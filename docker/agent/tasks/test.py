"""The records of a wheel's tests."""

from __future__ import annotations

from typing import TypedDict

from .common import FrameworkProbe, TargetPython


class LibraryToLoad(TypedDict):
    path: str
    installed: str
    soname: str
    needed: list[str]
    imports: list[str]
    versions: list[str]
    is_importable: bool


class WheelToTest(TypedDict):
    file: str
    package: str
    version: str
    libraries: list[LibraryToLoad]


class FoundLibrary(TypedDict):
    soname: str
    file: str
    package: str
    version: str
    also_in: list[str]


class LoadReport(TypedDict):
    package: str
    path: str
    loaded: bool
    message: str
    unbound: list[str]
    blamed: FoundLibrary
    needed: list[FoundLibrary]
    preloaded: list[FoundLibrary]
    defined_in: dict[str, list[FoundLibrary]]
    crash: str
    called_driver: bool
    absent: list[str]
    pybind11: list[str]


class ImportReport(TypedDict):
    kind: str
    subject: str
    module: str
    error: str
    failed_in: str
    missing: str
    crash: str
    exited: bool
    output: str
    called_driver: bool
    stand_ins: list[str]
    is_loaded_as_library: bool
    needs_own_process: bool


class Effect(TypedDict):
    kind: str
    cause: str


class TestResult(TypedDict):
    used_stub: bool
    has_compiler: bool
    import_status: int
    loads: list[LoadReport]
    required: dict[str, list[str]]
    imported_packages: list[str]
    other_copies: dict[str, str]
    loads_by_hand: bool
    imports: list[ImportReport]
    effects: list[Effect]
    providers: dict[str, list[str]]
    framework_pybind11: list[str]


class TestRequest(TargetPython):
    wheels: list[WheelToTest]
    framework: str
    overridden: list[str]
    imports: list[str]
    hides_undeclared: bool
    has_cuda: bool
    is_here: bool
    command: list[str]
    project_tests: list[list[str]]
    directory: str
    env: dict[str, str]


class PipInstall(TypedDict):
    specs: list[str]
    index: str
    extra_index: str


class HereResult(TypedDict):
    framework: dict[str, str]
    system_sites: list[str]


class HereRequest(TargetPython):
    system_site_packages: bool
    installs: list[PipInstall]
    framework: FrameworkProbe
