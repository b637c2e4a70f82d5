"""The records of a wheel's repair."""

from __future__ import annotations

from typing import TypedDict


class RepairResult(TypedDict):
    bundled: list[str]
    without_licence: list[str]


class RepairRequest(TypedDict):
    arch: str
    file: str
    tools: str
    packages: str
    commands: dict[str, list[list[str]]]
    bundle: bool
    exclude: list[str]
    search: list[str]
    package: str
