"""The records of a wheel's repair."""

from __future__ import annotations

from typing import TypedDict


class RepairResult(TypedDict):
    bundled: list[str]
    without_licence: list[str]


class RepairedBinary(TypedDict):
    member: str
    installed: str
    is_loadable: bool
    strip: list[str]
    needless: list[str]


class LibraryPolicy(TypedDict):
    site_packages: str
    system: list[str]
    exclude: list[str]
    needless: list[str]
    from_pip: dict[str, str]
    from_framework: dict[str, str]
    framework_is_optional: bool
    of_needed_wheels: list[str]


class RepairRequest(TypedDict):
    file: str
    tools: str
    packages: str
    binaries: list[RepairedBinary]
    relink: bool
    bundle: bool
    policy: LibraryPolicy
    libraries: str
    package: str
    debug_archive: str
