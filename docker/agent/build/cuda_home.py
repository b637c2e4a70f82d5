"""Assembles a conventional CUDA_HOME from the builder's nvcc and the target's headers and libraries."""

from __future__ import annotations

import shutil
from pathlib import Path

from .. import driver_stub
from ..links import link_into
from ..protocol import ROOT, run
from ..tasks.build import BuildRequest

HOME = ROOT / "cuda"
USUAL_HOME = Path("/usr/local/cuda")  # many builds look here first, whatever CUDA_HOME says
# bin/nvcc is tebuild's wrapper. The real one reads its profile from the folder that it lies in.
REAL_NVCC = HOME / "real-bin/nvcc"
STUBS = HOME / "lib64/stubs"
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
    """Builds link with it. Every function of cuda.h answers CUDA_ERROR_STUB_LIBRARY."""
    names = driver_stub.functions_in(HOME.glob("include/cuda*.h"))
    source = HOME / "driver-stub.c"
    aliases = "".join(f'int {name}(void) __attribute__((alias("refuse")));\n' for name in names)
    source.write_text(f"static int refuse(void) {{ return {driver_stub.STUB_ERROR}; }}\n{aliases}")
    stub = STUBS / driver_stub.SONAME
    stub.unlink(missing_ok=True)
    options = ["-shared", "-fPIC", f"-Wl,-soname,{stub.name}"]
    run([compiler, *options, "-o", stub, source], "making the driver stub")
    (STUBS / "libcuda.so").symlink_to(stub.name)


def assemble(request: BuildRequest, compiler: Path) -> None:
    link_compiler(Path(request["nvcc"]))
    link_libraries(request)
    build_driver_stub(compiler)
    if not USUAL_HOME.exists():
        USUAL_HOME.symlink_to(HOME)
