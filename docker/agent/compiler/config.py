"""What toolchain.py tells the wrapper about the build."""

from __future__ import annotations

from typing import NamedTuple


class Config(NamedTuple):
    programs: dict[str, str]  # the real gcc, g++, nvcc and ar
    aliases: dict[str, str]  # which of those a program is, by the real path of the file that it runs
    folder: str  # has the native programs and the server's socket
    scripts: list[str]  # the folders of tebuild's own scripts, each with a final slash
    identity: str  # a digest of the toolchain and of this package
    cuda_target: str
    paths: dict[str, str]  # each folder whose name has the Python version, and its other name
    stores: list[str]  # the read-only folders of the parts, each with a final slash
    sm: list[str]
    ptx: list[str]  # the GPU targets of `sm` that also get PTX
    force_gencode: bool
    strip: bool
    precompile: list[str]

    ccache: str
    ccache_env: dict[str, str]
    no_cache: bool

    slots: str  # a folder that all builds with one cache share
    run: str  # an id that the rows of one run share
    label: str
    jobs: int  # how many compilers this run may have at once
    machine_jobs: int  # how many compilers all runs together may have at once
    nvcc_threads: int

    state: str  # a folder that only this build uses

    cache_owner: tuple[int, int] | None = None  # the cache's user and group, unless root owns it
    relay: str = ""  # the socket of build/relay.py, which runs ccache with its remote storage
    linkers: str = ""  # a folder of linkers that log their links, for compilers other than the row's
    memory: int = 0  # for all running compiles together, or 0 for no limit
    meminfo: str = "/proc/meminfo"
    rehearsal: bool = False
    nvcc_has_syntax_only: bool = True  # nvcc has that option from CUDA 12.4

    def program(self, compiler: str) -> str:
        """A compiler other than the row's own is named by its path."""
        return self.programs.get(compiler, compiler)
