"""The records of the tasks that look at an image, download or install."""

from __future__ import annotations

from typing import TypedDict

from .common import FrameworkProbe, TargetPython


class FrameworkBuild(TypedDict):
    specs: list[str]
    index: str
    python: str


class PartRequest(TypedDict):
    name: str
    source: str
    arch: str
    path: str
    specs: list[str]
    pins: list[str]
    estimated_size: int
    conda_platform: str
    emulates: str
    index: str
    python: str
    exclude: list[str]
    unless_present: dict[str, str]
    beside: list[str]
    over: list[str]
    fixed_prefixes: list[str]
    overrides: list[str]
    prefer: list[str]
    probe: FrameworkProbe
    fit: list[FrameworkBuild]
    fitted: list[str]
    glibc: str
    indexes: str


class InstalledPart(TypedDict):
    packages: list[str]
    size: int
    framework: dict[str, str]
    path: str


class Download(TypedDict):
    settings: dict[str, str]
    installer: PartRequest
    glibc: str


class ImageSurvey(TypedDict):
    python_program: str
    site: list[str]
    framework: dict[str, str]
    cuda_home: str
    cuda: str
    headers: list[str]
    library_versions: dict[str, str]
    has_compiler: bool
    gcc: str
    glibc: str
    framework_users: dict[str, str]


class SurveyRequest(TypedDict):
    python: str
    probe: FrameworkProbe


class InstallResult(TypedDict):
    parts: list[InstalledPart]


class InstallRequest(Download):
    parts: list[PartRequest]
    native_python: str
    target: TargetPython
    spare_size: int


class Inventory(TypedDict):
    parts: dict[str, InstalledPart]
    size: int


class InventoryRequest(Download):
    pass


class FetchSdistRequest(Download):
    requirement: str


class FetchWheelRequest(Download):
    requirement: str
    python_version: str
    abi: str
    platforms: list[str]


class RenderResult(TypedDict):
    problem: str


class RenderRequest(Download):
    renderer: PartRequest
    text: str


class ReachRequest(Download):
    python_package: str
    conda_platform: str
    debian: bool
    debian_packages: list[str]
