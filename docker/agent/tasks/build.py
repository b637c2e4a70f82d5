"""The records of the tasks that run a project's build."""

from __future__ import annotations

from typing import TypedDict

from .common import TargetPython
from .observations import Observations


class Compile(TypedDict):
    name: str
    source: str
    compiler: str
    hit: bool
    uncached: str
    miss: str
    started: float
    ended: float
    waited: float
    seconds: float
    peak_memory: int
    memory_levels: list[int]
    size: int
    headers: int
    precompiled: str
    gpu_targets: int
    reads_python: bool


class BuildResult(TypedDict):
    file: str
    other_seconds: float
    peak_memory: int
    tools: dict[str, str]
    cache_hits: int
    cache_misses: int
    gpu_target_changes: list[str]
    native_cpu: dict[str, list[str]]
    observed: Observations


class Settings(TypedDict):
    """The keys of the recipe that the agent reads. It gets all of the `build` phase in recipe_keys.cpp."""

    after_build: list[list[str]]
    assume_gpu: bool
    before_build: list[list[str]]
    config_settings: dict[str, str]
    force_gencode: bool
    precompile: list[str]


class FetchedFile(TypedDict):
    url: str
    file: str
    to: str


class BuildRequest(TargetPython):
    tools: str
    compiler: str
    ccache: str
    nvcc: str
    cuda_libraries: list[str]
    toolchain_identity: str
    ccache_env: dict[str, str]
    relay: str
    no_cache: bool
    has_own_mounts: bool
    run: str
    label: str
    machine_jobs: int
    jobs: int
    nvcc_threads: int
    memory: int
    memory_levels: dict[str, list[int]]
    sm: list[str]
    ptx: list[str]
    rehearsal: bool
    directory: str
    distribution: str
    env: dict[str, str]
    settings: Settings
    downloads: list[FetchedFile]
    has_network: bool
    expected_version: str
    libraries: str
    libstdcxx_versions: list[str]
    strip: bool
    logs_links: bool
    needs_limited_api: bool


class RelayRequest(TypedDict):
    socket: str
    ccache: str
    remote_storage: str


class SliceResult(TypedDict):
    stopped: bool
    compiled: int
    cache_hits: int
    deferred: int
    peak_memory: int


class SliceRequest(TypedDict):
    build: BuildRequest
    number: int
    count: int
    shares: list[list[str]]
    threads: dict[str, int]
    lacks_needs: bool
    exports: bool


class DownloaderResult(TypedDict):
    package: str
    version: str
    addresses: list[str]


class DownloaderRequest(TypedDict):
    build: BuildRequest
    unset: list[str]
    hooks_may_fail: bool


class ReopenRequest(TypedDict):
    script: str


class ShellRequest(TypedDict):
    build: BuildRequest
    command: list[str]
