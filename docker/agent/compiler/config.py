"""What toolchain.py tells the wrapper about the build."""

from __future__ import annotations

from typing import NamedTuple


class Config(NamedTuple):
    programs: dict[str, str]  # the real gcc, g++, nvcc and ar
    identity: str  # changes with the toolchain and with this package
    cuda_target: str
    paths: dict[str, str]  # each folder whose name has the Python version, and its other name
    stores: list[str]  # the read-only folders of the parts, each with a final slash
    sm: list[str]
    ptx: list[str]  # those of `sm` that also get PTX
    force_gencode: bool
    strip: bool
    precompile: list[str]

    ccache: str
    ccache_env: dict[str, str]
    no_cache: bool

    slots: str  # a folder that all builds with one cache share
    run: str  # the same for the rows of one run
    label: str
    jobs: int  # compilers at once, for the run
    machine_jobs: int  # compilers at once, for all runs
    nvcc_threads: int

    state: str  # a folder of this build's own

    cache_owner: tuple[int, int] | None = None  # the user and group, unless that is root
    rehearsal: bool = False
    nvcc_has_syntax_only: bool = True  # from CUDA 12.4
