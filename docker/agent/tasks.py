"""The protocol with tebuild: a request and a result for each task.

include/tebuild/agent/tasks.hpp has the same records and describes their fields.
A test fails if the two differ.
"""

from __future__ import annotations

from typing import TypedDict


class Done(TypedDict):
    pass


class FailureReport(TypedDict):
    message: str
    fix: str
    refused: bool
    status: int
    memory_kills: int
    missing_requirements: list[str]


class FrameworkProbe(TypedDict):
    module: str
    expressions: dict[str, str]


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


class InstalledPart(TypedDict):
    packages: list[str]
    size: int
    framework: dict[str, str]


class Download(TypedDict):
    settings: dict[str, str]
    installer: PartRequest
    glibc: str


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
    parts: dict[str, InstalledPart]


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
    size: int
    headers: int
    precompiled: str


class BuildResult(TypedDict):
    file: str
    other_seconds: float
    peak_memory: int
    tools: dict[str, str]
    cache_hits: int
    cache_misses: int
    gpu_target_changes: list[str]
    native_cpu: dict[str, list[str]]
    repair: RepairResult


class BuildRequest(TargetPython):
    tools: str
    compiler: str
    ccache: str
    nvcc: str
    cuda_libraries: list[str]
    toolchain_identity: str
    ccache_env: dict[str, str]
    no_cache: bool
    has_own_mounts: bool
    run: str
    label: str
    machine_jobs: int
    jobs: int
    nvcc_threads: int
    sm: list[str]
    ptx: list[str]
    force_gencode: bool
    rehearsal: bool
    precompile: list[str]
    directory: str
    distribution: str
    env: dict[str, str]
    config_settings: dict[str, str]
    expected_version: str
    before_build: list[list[str]]
    after_build: list[list[str]]
    repair: RepairRequest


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
    lacks_needs: bool
    exports: bool


class ShellRequest(TypedDict):
    build: BuildRequest
    command: list[str]


class LibraryToLoad(TypedDict):
    path: str
    soname: str
    needed: list[str]
    imports: list[str]
    versions: list[str]
    provides: list[str]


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
    crash: str
    called_driver: bool


class TestResult(TypedDict):
    used_stub: bool
    has_compiler: bool
    import_status: int
    loads: list[LoadReport]
    required: dict[str, list[str]]
    imported_packages: list[str]
    other_copies: dict[str, str]
    loads_by_hand: bool


class TestRequest(TargetPython):
    wheels: list[WheelToTest]
    framework: str
    overridden: list[str]
    imports: list[str]
    command: list[str]
    project_tests: list[list[str]]
    directory: str
    env: dict[str, str]
