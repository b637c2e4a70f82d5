"""Assembles a conventional CUDA_HOME from the builder's nvcc and the target's headers and libraries."""

from __future__ import annotations

import re
import shutil
from pathlib import Path

from ..links import link_into
from ..protocol import OUTPUT, ROOT, run
from ..tasks.build import BuildRequest

HOME = ROOT / "cuda"
USUAL_HOME = Path("/usr/local/cuda")  # many builds look here first, whatever CUDA_HOME says
# bin/nvcc is tebuild's wrapper. The real one reads its profile from the folder that it lies in.
REAL_NVCC = HOME / "real-bin/nvcc"
STUBS = HOME / "lib64/stubs"
DRIVER_MARK = "TEBUILD_DRIVER_MARK"  # names a file that the driver stub creates when it is called
STUB_FUNCTION = f"""
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>
static int refuse(void) {{
  const char* mark = getenv("{DRIVER_MARK}");
  if (mark) close(creat(mark, 0644));
  return 34;
}}
"""
TARGET_NAMES = {"x86_64": ["x86_64-linux"], "aarch64": ["sbsa-linux", "aarch64-linux"]}

PROFILE = """
TOP = $(_HERE_)/..
CICC_PATH = $(TOP)/nvvm/bin
NVVMIR_LIBRARY_DIR = $(TOP)/nvvm/libdevice
PATH += $(CICC_PATH):$(_HERE_):
INCLUDES += "-I{home}/include" $(_SPACE_)
SYSTEM_INCLUDES += "-isystem" "{home}/include/cccl" $(_SPACE_)
LIBRARIES =+ $(_SPACE_) "-L{home}/lib64/stubs" "-L{home}/lib64"
"""


def nvcc_in(part: Path) -> Path:
    return next(part.glob("nvidia/cu*/bin/nvcc"), part / "bin/nvcc")


def link_compiler(part: Path) -> None:
    toolkit = nvcc_in(part).parents[1]
    programs = [each for each in (toolkit / "bin").iterdir() if each.name not in ("nvcc", "nvcc.profile")]
    link_into(HOME / "bin", programs)
    link_into(REAL_NVCC.parent, programs)
    link_into(HOME / "nvvm", (toolkit / "nvvm").iterdir())
    # nvlink loads libnvvm for -dlto, and PyPI's package has it in another place.
    for library in toolkit.glob("lib/libnvvm.so.*"):
        link_into(HOME / "nvvm/lib64", [library])
        (HOME / "nvvm/lib64/libnvvm.so").symlink_to(library)
    shutil.copy(toolkit / "bin/nvcc", REAL_NVCC)
    REAL_NVCC.with_suffix(".profile").write_text(PROFILE.format(home=HOME))


def link_libraries(request: BuildRequest) -> None:
    names = TARGET_NAMES[request["arch"]]
    roots = [Path(request["nvcc"], "targets", name) for name in names]
    roots += [root for part in request["cuda_libraries"] for root in sorted(Path(part).glob("nvidia/*"))]
    for root in roots:
        link_into(HOME / "include", root.glob("include/*"))
        link_into(HOME / "lib64", (each for each in root.glob("lib/*") if each.is_file()))
        link_into(STUBS, (each for each in root.glob("lib/stubs/*") if each.name != "libcuda.so"))
    link_into(HOME / "include", Path(request["nvcc"]).glob("nvidia/cu*/include/fatbinary_section.h"))
    (HOME / "include/cccl").mkdir(exist_ok=True)  # the profile names it, and CUDA 12 has none
    # Python packages carry no unversioned names, which are what a linker asks for.
    for library in sorted((HOME / "lib64").glob("*.so.*")):
        plain = library.with_name(library.name.partition(".so.")[0] + ".so")
        if not plain.exists():
            plain.symlink_to(library.name)
    (HOME / "lib").symlink_to("lib64")
    for name in names:
        link_into(HOME / "targets" / name, [HOME / "include", HOME / "lib", HOME / "lib64"])


def build_driver_stub(compiler: Path) -> None:
    """Every function of cuda.h answers CUDA_ERROR_STUB_LIBRARY in the stub. The smoke test gets a copy."""
    header = "".join(file.read_text(errors="replace") for file in HOME.glob("include/cuda*.h"))
    declared = set(re.findall(r"CUDAAPI\s+(cu[A-Z]\w+)\s*\(", header))
    versioned = set(re.findall(r"\bcu[A-Z]\w+_v\d\b", header))
    names = sorted({name + suffix for name in declared | versioned for suffix in ("", "_ptds", "_ptsz")})
    source = HOME / "driver-stub.c"
    aliases = "".join(f'int {name}(void) __attribute__((alias("refuse")));\n' for name in names)
    source.write_text(STUB_FUNCTION + aliases)
    stub = OUTPUT / "stubs/libcuda.so.1"
    stub.parent.mkdir(parents=True)
    options = ["-shared", "-fPIC", f"-Wl,-soname,{stub.name}"]
    run([compiler, *options, "-o", stub, source], "making the driver stub")
    link_into(STUBS, [stub])
    (STUBS / "libcuda.so").symlink_to(stub.name)
    if (STUBS / "libnvidia-ml.so").exists():
        shutil.copy(STUBS / "libnvidia-ml.so", stub.with_name("libnvidia-ml.so.1"))


def assemble(request: BuildRequest, compiler: Path) -> None:
    link_compiler(Path(request["nvcc"]))
    link_libraries(request)
    build_driver_stub(compiler)
    if not USUAL_HOME.exists():
        USUAL_HOME.symlink_to(HOME)
