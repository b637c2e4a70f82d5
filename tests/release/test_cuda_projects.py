"""Small CUDA projects that take too long for CI: cross builds, and one that ignores the row's GPU."""

from pathlib import Path

from support.engines import FOREIGN, HOST
from support.projects import MODULE, only, sass_of, wheels_in, write_files, write_release_file

KERNEL = '__global__ void fill(int* x) { *x = 42; }\nextern "C" void launch(int* x) { fill<<<1, 1>>>(x); }\n'
CUDA_ROW = {"cuda": "13.0", "sm": "100"}


def test_scikit_build_core_cross_builds_with_forced_gpu_targets(podman, tmp_path):
    write_files(
        tmp_path / "project",
        {
            "pyproject.toml": '[build-system]\nrequires = ["scikit-build-core"]\nbuild-backend = "scikit_build_core.build"\n[project]\nname = "tiny"\nversion = "1.0"\n',
            "CMakeLists.txt": """
            cmake_minimum_required(VERSION 3.25)
            set(CMAKE_CUDA_ARCHITECTURES 80)
            project(tiny C CUDA)
            find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
            find_package(CUDAToolkit REQUIRED)
            Python_add_library(tiny MODULE WITH_SOABI module.c answer.c kernel.cu)
            target_link_libraries(tiny PRIVATE CUDA::cuda_driver)
            install(TARGETS tiny DESTINATION .)
            """,
            "module.c": MODULE,
            "answer.c": "#include <cuda.h>\nint answer(void) { return cuInit(0); }\n",
            "kernel.cu": KERNEL,
        },
    )
    file = write_release_file(tmp_path / "project", {**CUDA_ROW, "arch": FOREIGN}, {"force_gencode": True})
    outcome = only(podman.wheel(file, "--out", tmp_path / "out"))
    assert Path(outcome["file"]).name == f"tiny-1.0-cp312-cp312-linux_{FOREIGN}.whl"
    sass = sass_of(outcome)
    assert "sm_100" in sass and "sm_80" not in sass
    assert "under qemu, with a driver stub" in outcome["manifest"]["checks"][1]["detail"]


CUDA_EXTENSION = """
from setuptools import setup
from torch.utils.cpp_extension import BuildExtension, CUDAExtension
setup(name="tiny", version="1.0", cmdclass={{"build_ext": BuildExtension}},
      ext_modules=[CUDAExtension("tiny", ["module.cpp", "kernel.cu"], extra_compile_args={{"cxx": [], "nvcc": {flags}}})])
"""


def cuda_extension(folder, arch, flags):
    module = MODULE + "int answer(void) { return 42; }\n"
    write_files(
        folder, {"setup.py": CUDA_EXTENSION.format(flags=flags), "module.cpp": module, "kernel.cu": KERNEL}
    )
    return write_release_file(folder, {**CUDA_ROW, "torch": "2.11.0", "arch": arch}, {"test": {}})


def test_a_cuda_extension_cross_builds_for_the_rows_gpu(podman, tmp_path):
    outcome = only(podman.wheel(cuda_extension(tmp_path / "project", FOREIGN, []), "--out", tmp_path / "out"))
    assert sass_of(outcome) == ["sm_100"]


def test_a_project_that_ignores_the_rows_gpu_fails_verification(podman, tmp_path):
    file = cuda_extension(tmp_path / "project", HOST, ["-gencode", "arch=compute_80,code=sm_80"])
    outcome = only(podman.wheel(file, "--out", tmp_path / "out", code=1))
    assert outcome["cause"] == "check failed" and "sm_100" in outcome["message"]
    assert wheels_in(tmp_path) == []
