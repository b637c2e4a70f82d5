"""The records that tasks of every kind share."""

from __future__ import annotations

from typing import TypedDict

from .observations import Observations


class Done(TypedDict):
    pass


class FailureReport(TypedDict):
    message: str
    fix: str
    refused: bool
    status: int
    memory_kills: int
    missing_requirements: list[str]
    observed: Observations


class FrameworkProbe(TypedDict):
    module: str
    expressions: dict[str, str]


class TargetPython(TypedDict):
    arch: str
    python: str
    python_program: str
    emulator: str
    site: list[str]
    image_site: list[str]


class Machine(TypedDict):
    cores: int
    memory: int
    disk: int
    shares_cache: bool
    reads_cache_folder: bool
    has_gpu: bool


class ProbeRequest(TypedDict):
    in_compiler_cache: str
    in_cache_folder: str
