"""Puts the target's compilers on PATH under their everyday names, behind the wrapper of compiler/."""

from __future__ import annotations

import hashlib
import json
import os
import shlex
import shutil
from pathlib import Path

from ..compiler import events, memory, rehearsal, server, share
from ..compiler.cache_owner import hand_over
from ..compiler.caller import UNWRAPPED
from ..compiler.config import Config
from ..install.store import STORES
from ..interpreter import SITE, emulator, site_packages
from ..protocol import ROOT, output_of, write_script, write_shell_script
from ..tasks.build import BuildRequest
from . import cuda_home, linking, wrapping

BIN = ROOT / "bin"
PLAIN = ROOT / "plain-bin"  # the same compilers, with no cache
WRAPPER_SOURCE = Path(__file__).parents[1] / "compiler"
WRAPPER_CONFIG = ROOT / "compiler.json"
WRAPPER_STATE = Path("/tmp/compiler")
WRAPPER_EVENTS = WRAPPER_STATE / events.FILE_NAME
BINUTILS = ["ar", "as", "ld", "nm", "objcopy", "objdump", "ranlib", "readelf", "strip"]
LTO_BINUTILS = ["gcc-ar", "gcc-nm", "gcc-ranlib"]
CUDA_HOME_VARIABLES = ["CUDA_HOME", "CUDA_PATH", "CUDAToolkit_ROOT", "CMAKE_PREFIX_PATH"]
LIBRARY_HOME_VARIABLES = ["CUDNN_PATH", "CUDNN_ROOT", "NCCL_ROOT", "NCCL_HOME"]

# This script answers as the target's own uname would, for CMake and shell scripts.
UNAME = '{real} "$@" | sed s/{host}/{target}/g'
# CMake also sends scripts, such as the target's Python, through its emulator.
CMAKE_EMULATOR = '[ "$(head -c 2 "$1")" = "#!" ] && exec "$@"\nexec {qemu} "$@"'
CMAKE_TOOLCHAIN = """
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR {arch})
set(CMAKE_CROSSCOMPILING_EMULATOR {emulator})
"""


def find_tool(request: BuildRequest, name: str) -> str:
    """Returns a full path, since by its bare name a tool that is absent would find its own wrapper."""
    arch = request["arch"]
    if request["compiler"]:
        return f"{request['compiler']}/bin/{arch}-conda-linux-gnu-{name}"
    return shutil.which(f"{arch}-linux-gnu-{name}" if request["emulator"] else name) or f"/usr/bin/{name}"


def write_programs(request: BuildRequest) -> None:
    # A static libstdc++ stays private to its library, or it would replace the one that torch uses.
    flags = ["--exclude-libs libstdc++.a"] if request["compiler"] else []
    flags += ["%{!r:--build-id}"]  # Debian's gcc asks for one by itself, but conda-forge's does not
    if request["nvcc"]:
        # CMake writes no RPATH for a folder that the compiler searches by itself.
        flags += [f"-L{cuda_home.HOME}/lib64", f"-L{cuda_home.STUBS}"]
        flags += [f"-rpath-link {cuda_home.HOME}/lib64:{cuda_home.STUBS}"]
    specs = ROOT / "link.specs"
    specs.write_text(f"*link:\n+ {' '.join(flags)}\n\n")
    link_options = linking.set_up(request, lambda name: find_tool(request, name))
    for name in ("gcc", "g++"):
        command = shlex.join([find_tool(request, name), f"-specs={specs}", *link_options])
        write_shell_script(PLAIN / name, f'export {UNWRAPPED}=1\nexec {command} "$@"')
    for name in BINUTILS + LTO_BINUTILS:
        watched = linking.FOLDER / name
        write_script(BIN / name, [watched if watched.exists() else find_tool(request, name)])


def set_up_cross_build(request: BuildRequest) -> dict[str, str]:
    write_script(PLAIN / "qemu", emulator(request))
    uname = UNAME.format(real=shutil.which("uname"), host=os.uname().machine, target=request["arch"])
    write_shell_script(BIN / "uname", uname)
    write_shell_script(BIN / "run-on-target", CMAKE_EMULATOR.format(qemu=PLAIN / "qemu"))
    toolchain = ROOT / "toolchain.cmake"
    toolchain.write_text(CMAKE_TOOLCHAIN.format(arch=request["arch"], emulator=BIN / "run-on-target"))
    return {"CMAKE_TOOLCHAIN_FILE": str(toolchain)}


def version_free_paths(request: BuildRequest) -> dict[str, str]:
    """Flags must be the same for every Python, or no object is shared between them."""
    paths = {str(site_packages(request)): str(SITE)}
    headers = Path(request["python_program"]).parents[1] / f"include/python{request['python']}"
    if headers.is_relative_to(ROOT):
        (ROOT / "python-include").symlink_to(headers)
        paths[str(headers)] = str(ROOT / "python-include")
    return paths


def identity_of_toolchain(request: BuildRequest) -> str:
    # These lines name the exact builds, such as "gcc (Debian 12.2.0-14) 12.2.0".
    versions = [output_of(program, "--version") for program in (PLAIN / "gcc", BIN / "as")]
    identity = hashlib.sha256(json.dumps([versions, request["toolchain_identity"]]).encode())
    sources = [*WRAPPER_SOURCE.glob("*.py"), *wrapping.SOURCE.glob("*.*")]
    for file in (Path(__file__), Path(cuda_home.__file__), *sorted(sources)):
        identity.update(file.read_bytes())
    return identity.hexdigest()


def compiler_files(request: BuildRequest) -> dict[str, str]:
    files = {find_tool(request, name): name for name in ("gcc", "g++")}
    if request["nvcc"]:
        files[str(cuda_home.nvcc_in(Path(request["nvcc"])))] = "nvcc"
    return {os.path.realpath(file): name for file, name in files.items()}


def ccache_in(part: str) -> str:
    return f"{part or '/usr'}/bin/ccache"


def configure_wrapper(request: BuildRequest) -> None:
    cache = (ROOT / "cache").stat()
    rehearses = request["rehearsal"] and bool(request["nvcc"])
    config = Config(
        programs={
            "gcc": str(PLAIN / "gcc"),
            "g++": str(PLAIN / "g++"),
            "nvcc": str(cuda_home.REAL_NVCC),
            "ar": str(BIN / "ar"),
        },
        aliases=compiler_files(request),
        folder=str(wrapping.FOLDER),
        scripts=[f"{BIN}/", f"{PLAIN}/"],
        identity=identity_of_toolchain(request),
        cuda_target=cuda_home.TARGET_NAMES[request["arch"]][0],
        paths=version_free_paths(request),
        stores=[f"{ROOT / store}/" for store in STORES],
        sm=request["sm"],
        ptx=request["ptx"],
        force_gencode=request["settings"]["force_gencode"],
        strip=request["strip"],
        precompile=request["settings"]["precompile"],
        ccache=ccache_in(request["ccache"]),
        ccache_env={"CCACHE_DIR": str(ROOT / "cache"), **request["ccache_env"]},
        relay=request["relay"],
        linkers=f"{linking.FOR_OTHER_COMPILERS}/" if linking.FOR_OTHER_COMPILERS.exists() else "",
        no_cache=request["no_cache"],
        slots=str(ROOT / "cache/slots"),
        run=request["run"],
        label=request["label"],
        jobs=request["jobs"],
        machine_jobs=request["machine_jobs"],
        nvcc_threads=request["nvcc_threads"],
        memory=request["memory"],
        state=str(WRAPPER_STATE),
        cache_owner=(cache.st_uid, cache.st_gid) if cache.st_uid != os.getuid() else None,
        rehearsal=rehearses,
        nvcc_has_syntax_only=rehearses and rehearsal.SYNTAX_ONLY in output_of(cuda_home.REAL_NVCC, "--help"),
    )
    WRAPPER_CONFIG.write_text(json.dumps(config._asdict()))
    (WRAPPER_STATE / "scratch").mkdir(parents=True)
    hand_over(config, config.state)
    WRAPPER_EVENTS.touch()
    (WRAPPER_STATE / memory.LEVELS_FILE).write_text(json.dumps(share.with_sources(request["memory_levels"])))


def wrapper_config() -> Config:
    return Config(**json.loads(WRAPPER_CONFIG.read_text()))


def start_server() -> None:
    # `tebuild shell` replaces this process, and the server must stay for that.
    os.set_inheritable(server.start(str(wrapping.FOLDER), str(WRAPPER_CONFIG)), True)


def resume() -> None:
    """Wraps the compilers again in a container that was restarted. It has no relay to a remote cache."""
    if not wrapping.CLIENT.exists():
        return
    WRAPPER_CONFIG.write_text(json.dumps(wrapper_config()._replace(relay="")._asdict()))
    (wrapping.FOLDER / "socket").unlink(missing_ok=True)
    start_server()
    wrapping.divert_compilers(wrapping.installed_library())


def wrap_compilers(request: BuildRequest) -> None:
    """An image without any compiler has nothing to wrap, and may have no means to make the wrapper."""
    gcc = find_tool(request, "gcc")
    if not wrapping.install_programs([*([] if request["emulator"] else [gcc]), "gcc", "clang"]):
        return
    start_server()
    for name, alias in (("gcc", "cc"), ("g++", "c++")):
        for each in (name, alias, f"{request['arch']}-linux-gnu-{name}"):
            wrapping.write_wrapper(BIN / each, name)
    if request["nvcc"]:
        wrapping.write_wrapper(cuda_home.HOME / "bin/nvcc", "nvcc")
    wrapping.mark_sizes([gcc, find_tool(request, "g++")], wrapping.FOLDER)
    if not request["emulator"]:
        wrapping.divert_compilers(str(wrapping.FOLDER / "divert"))
    elif os.path.exists(gcc):
        wrapping.divert_compilers(wrapping.library_for_both_arches(request["arch"], PLAIN / "gcc"))


def set_up(request: BuildRequest) -> dict[str, str]:
    """Returns the variables that point build systems at the toolchain."""
    write_programs(request)
    # Meson and many CMake projects put ccache in front of the compiler, where its key would decide.
    env = {"CC": str(BIN / "gcc"), "CXX": str(BIN / "g++"), "CCACHE_DISABLE": "1"}
    env["ASAN_OPTIONS"] = "verify_asan_link_order=0"  # the wrapper's library is loaded before the sanitizer's
    if request["emulator"]:
        env |= set_up_cross_build(request)
    if request["nvcc"]:
        cuda_home.assemble(request, PLAIN / "gcc")
        env |= dict.fromkeys(CUDA_HOME_VARIABLES + LIBRARY_HOME_VARIABLES, str(cuda_home.HOME))
        env["CUDACXX"] = str(cuda_home.HOME / "bin/nvcc")
    configure_wrapper(request)
    wrap_compilers(request)
    return env
