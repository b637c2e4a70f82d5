"""The records of a wheel's repair."""

from __future__ import annotations

from typing import TypedDict


class RepairRequest(TypedDict):
    tools: str
    packages: str
    libraries: str
    libstdcxx_versions: list[str]
    strip: bool
    relink: bool
    library_folders: dict[str, str]
    bundle: bool
    exclude: list[str]
    package: str


class RepairResult(TypedDict):
    seconds: float
    bundled: list[str]
    without_licence: list[str]
    missing_library: str
    problem: str
