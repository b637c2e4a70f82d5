"""Puts the target's compilers on PATH under their everyday names, behind compiler.py."""

from __future__ import annotations

import hashlib
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from . import cuda_home
from .interpreter import SITE, emulator, site_packages
from .protocol import ROOT, Json, write_script

BIN = ROOT / "bin"
PLAIN = ROOT / "plain-bin"  # the same compilers, with no cache
WRAPPER = [sys.executable, "-I", "-S", str(Path(__file__).with_name("compiler.py"))]
STATISTICS = Path("/tmp/ccache-statistics")
BINUTILS = [
    "ar",
    "as",
    "gcc-ar",
    "gcc-nm",
    "gcc-ranlib",
    "ld",
    "nm",
    "objcopy",
    "objdump",
    "ranlib",
    "readelf",
    "strip",
]

# Answers as the target's own uname would, for CMake and shell scripts.
UNAME = '#!/bin/sh\n{real} "$@" | sed s/{host}/{target}/g\n'
# CMake also sends scripts, such as the target's Python, through its emulator.
CMAKE_EMULATOR = '#!/bin/sh\n[ "$(head -c 2 "$1")" = "#!" ] && exec "$@"\nexec {qemu} "$@"\n'
CMAKE_TOOLCHAIN = """
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR {arch})
set(CMAKE_CROSSCOMPILING_EMULATOR {emulator})
"""


def find_tool(job: Json, name: str) -> str:
    """Always a full path: by its bare name, a tool that is absent would find its own wrapper."""
    arch = job["arch"]
    if job["compiler"]:
        return f"{job['compiler']}/bin/{arch}-conda-linux-gnu-{name}"
    return shutil.which(f"{arch}-linux-gnu-{name}" if job["emulator"] else name) or f"/usr/bin/{name}"


def write_programs(job: Json) -> None:
    # A static libstdc++ stays private to its library, or it would replace the one that torch uses.
    flags = ["-Wl,--exclude-libs,libstdc++.a"] if job["compiler"] else []
    if job["nvcc"]:
        # CMake writes no RPATH for a folder that the compiler searches by itself.
        flags += [f"-L{cuda_home.HOME}/lib64", f"-L{cuda_home.STUBS}"]
        flags += [f"-Wl,-rpath-link,{cuda_home.HOME}/lib64:{cuda_home.STUBS}"]
    specs = ROOT / "link.specs"
    linker_flags = " ".join(flag.replace("-Wl,", "").replace(",", " ") for flag in flags)
    specs.write_text(f"*link:\n+ {linker_flags}\n\n")
    for name, aliases in (("gcc", ["cc"]), ("g++", ["c++"])):
        write_script(PLAIN / name, [find_tool(job, name), f"-specs={specs}"])
        for alias in (name, *aliases, f"{job['arch']}-linux-gnu-{name}"):
            write_script(BIN / alias, [*WRAPPER, name])
    for name in BINUTILS:
        write_script(BIN / name, [find_tool(job, name)])
    write_script(BIN / "compile-for-real", [*WRAPPER, "--miss"])


def aim_at_target(job: Json) -> dict[str, str]:
    write_script(PLAIN / "qemu", emulator(job))
    scripts = {
        "uname": UNAME.format(real=shutil.which("uname"), host=os.uname().machine, target=job["arch"]),
        "run-on-target": CMAKE_EMULATOR.format(qemu=PLAIN / "qemu"),
    }
    for name, text in scripts.items():
        (BIN / name).write_text(text)
        (BIN / name).chmod(0o755)
    toolchain = ROOT / "toolchain.cmake"
    toolchain.write_text(CMAKE_TOOLCHAIN.format(arch=job["arch"], emulator=BIN / "run-on-target"))
    return {"CMAKE_TOOLCHAIN_FILE": str(toolchain)}


def version_free_paths(job: Json) -> dict[str, str]:
    """Flags must be the same for every Python, or no object is shared between them."""
    paths = {str(site_packages(job)): str(SITE)}
    headers = Path(job["python_program"]).parents[1] / f"include/python{job['python']}"
    if headers.is_relative_to(ROOT):
        (ROOT / "python-include").symlink_to(headers)
        paths[str(headers)] = str(ROOT / "python-include")
    return paths


def configure_wrapper(job: Json) -> None:
    # The line that names the compiler's exact build, such as "gcc (Debian 12.2.0-14) 12.2.0".
    compiler = subprocess.run([PLAIN / "gcc", "--version"], capture_output=True, text=True).stdout
    identity = hashlib.sha256(json.dumps([compiler, job["toolchain_identity"], job["precompile"]]).encode())
    identity.update(Path(__file__).read_bytes() + Path(WRAPPER[-1]).read_bytes())
    ccache_env = {
        "CCACHE_DIR": str(ROOT / "cache"),
        "CCACHE_TEMPDIR": "/tmp/ccache",
        "CCACHE_STATSLOG": str(STATISTICS),
        "CCACHE_COMPILERCHECK": f"string:{identity.hexdigest()}",
        # nvcc -E shows one of its passes only, so only the headers themselves make a sound key.
        "CCACHE_DEPEND": "1",
        "CCACHE_NOHASHDIR": "1",
        "CCACHE_SLOPPINESS": "include_file_ctime,include_file_mtime,locale",
        "CCACHE_PREFIX": str(BIN / "compile-for-real"),
        **job["ccache_env"],
    }
    config = {
        "programs": {"gcc": str(PLAIN / "gcc"), "g++": str(PLAIN / "g++"), "nvcc": str(cuda_home.REAL_NVCC)},
        "ccache": f"{job['ccache']}/bin/ccache" if job["ccache"] else shutil.which("ccache"),
        "ccache_env": ccache_env,
        "cuda_target": cuda_home.TARGET_NAMES[job["arch"]][0],
        "paths": version_free_paths(job),
        **{key: job[key] for key in ("jobs", "nvcc_threads", "gencode", "precompile")},
    }
    (ROOT / "compiler.json").write_text(json.dumps(config))


def set_up(job: Json) -> dict[str, str]:
    """Returns the variables that point build systems at it."""
    write_programs(job)
    configure_wrapper(job)
    env = {"CC": str(BIN / "gcc"), "CXX": str(BIN / "g++")}
    if job["emulator"]:
        env |= aim_at_target(job)
    if job["nvcc"]:
        cuda_home.assemble(job, PLAIN / "gcc")
        write_script(cuda_home.HOME / "bin/nvcc", [*WRAPPER, "nvcc"])
        homes = [
            "CUDA_HOME",
            "CUDA_PATH",
            "CUDAToolkit_ROOT",
            "CUDNN_PATH",
            "CUDNN_ROOT",
            "NCCL_ROOT",
            "NCCL_HOME",
        ]
        env |= dict.fromkeys([*homes, "CMAKE_PREFIX_PATH"], str(cuda_home.HOME))
        env["CUDACXX"] = str(cuda_home.HOME / "bin/nvcc")
    return env
