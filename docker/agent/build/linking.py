"""What the compiler links into a project: its runtime libraries, and those of `libraries`."""

from __future__ import annotations

import json
import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from .. import source
from ..linker.log import LinkLog
from ..links import link_into
from ..protocol import ROOT, run, write_script
from ..tasks.build import BuildRequest
from . import libstdcxx

# gcc looks here first, for libraries and for its linker.
FOLDER = ROOT / "link"
FOR_OTHER_COMPILERS = FOLDER / "others"  # has only the linkers, since their libraries are their own
SETTINGS = FOLDER / "linker.json"
LINKERS = ["ld", "ld.bfd", "ld.gold", "ld.lld", "ld.mold"]  # as -fuse-ld chooses them
START_WRAPPER = (
    f"import sys; sys.path.append({str(Path(__file__).parents[1])!r}); "
    "from linker.wrapper import main; sys.exit(main(sys.argv[1:]))"
)
# conda-forge builds these files with debug data, which would be most of a small wheel. None has a shared
# twin that its copy would hide.
GCC_RUNTIME = ["crtfastmath.o", "libgcc.a", "libgcc_eh.a"]
CXX_RUNTIME = ["libstdc++.a", "libstdc++exp.a", "libstdc++fs.a", "libsupc++.a"]

FindTool = Callable[[str], str]


def compiler_file(tool: FindTool, name: str) -> Path:
    """Returns the path of one of the compiler's files. It is relative if the compiler has no such file."""
    return Path(subprocess.check_output([tool("gcc"), f"-print-file-name={name}"], text=True).strip())


def copy_without_debug_data(tool: FindTool, names: list[str]) -> dict[str, str]:
    """Copies the compiler's files into FOLDER, and returns the original of each copy."""
    found = [file for name in names if (file := compiler_file(tool, name)).is_absolute()]
    for file in found:
        options = ["--strip-debug", "--enable-deterministic-archives", "-o", str(FOLDER / file.name)]
        run([tool("strip"), *options, file], f"removing the debug data of {file.name}")
    return {str(FOLDER / file.name): str(file) for file in found}


def link_log() -> LinkLog:
    return LinkLog(str(ROOT / "links"), str(ROOT), str(source.top()))


def places_of_linker(tool: FindTool, name: str) -> list[str]:
    """Where gcc would look for it, in order. A bare name is sought on PATH."""
    found = subprocess.check_output([tool("gcc"), f"-print-prog-name={name}"], text=True).strip()
    return [found] if os.path.isabs(found) else [tool(name), name]


def wrap_linkers(tool: FindTool, originals: dict[str, str], request: BuildRequest) -> None:
    settings = {
        "linkers": {name: places_of_linker(tool, name) for name in LINKERS},
        "originals": originals,
        "libstdcxx_first": bool(request["compiler"]),
        "log": link_log() if request["logs_links"] else None,
    }
    SETTINGS.write_text(json.dumps(settings))
    for name in LINKERS:
        for folder in [FOLDER, FOR_OTHER_COMPILERS] if request["logs_links"] else [FOLDER]:
            write_script(folder / name, [sys.executable, "-I", "-S", "-c", START_WRAPPER, SETTINGS, name])


def set_up(request: BuildRequest, tool: FindTool) -> list[str]:
    """Returns the options that make gcc and g++ use FOLDER. `tool` finds the target's programs."""
    FOLDER.mkdir()
    if request["logs_links"]:
        link_log().create()
    options = [f"-B{FOLDER}/"]
    if not os.path.exists(tool("gcc")):
        return options  # a pure wheel or an sdist has no compiler
    names = GCC_RUNTIME + CXX_RUNTIME if request["compiler"] else ["crtfastmath.o"]
    originals = copy_without_debug_data(tool, names)
    if request["compiler"]:
        libstdcxx.split(compiler_file(tool, "libstdc++.so.6"), request["libstdcxx_versions"], FOLDER, tool)
    if request["logs_links"] or request["compiler"]:
        wrap_linkers(tool, originals, request)
    if request["libraries"]:
        specs = FOLDER / "libraries.specs"
        specs.write_text(f"*link:\n+ -rpath-link {request['libraries']}/lib\n\n")
        options += [f"-B{request['libraries']}/lib/", f"-specs={specs}"]
    return options


def announce_libraries(prefix: str) -> None:
    """Adds the part of `libraries` to the search paths, after what the project's `env` has put there."""
    folders = {
        "CPATH": f"{prefix}/include",
        "CMAKE_PREFIX_PATH": prefix,
        "PKG_CONFIG_PATH": f"{prefix}/lib/pkgconfig:{prefix}/share/pkgconfig",
        "PATH": f"{prefix}/bin",  # for scripts such as libpng-config
    }
    for name, folder in folders.items():
        os.environ[name] = ":".join(filter(None, [os.environ.get(name), folder]))


def make_loadable(folder: Path) -> None:
    """A build may load what it has linked, as a generator of type stubs does.

    The loader of either arch looks in /usr/lib last, so nothing of the system is replaced.
    """
    link_into(Path("/usr/lib"), folder.glob("*.so.*"))
