"""The file that `init --rehearse` writes builds a small project of each kind, with no edit."""

import json

import pytest
from support import tebuild
from support.engines import HOST
from support.projects import MODULE, only, write_files

SOURCES = {
    "module.c": MODULE,
    "answer.cu": """
        __global__ void fill(float* x) { *x = 1; }
        void launch(float* x) { fill<<<1, 1>>>(x); }
        extern "C" int answer() { return 42; }
        """,
}
PYPROJECT = (
    '[build-system]\nrequires = ["{}"]\nbuild-backend = "{}"\n[project]\nname = "tiny"\nversion = "1.0"\n'
)
MESON = {
    "pyproject.toml": PYPROJECT.format("meson-python", "mesonpy"),
    "meson.options": "option('cuda', type: 'boolean', value: false)",
    "meson.build": """
        project('tiny', 'c')
        assert(get_option('cuda'))
        add_languages('cpp', 'cuda')
        python = import('python').find_installation(pure: false)
        python.extension_module('tiny', 'module.c', 'answer.cu', dependencies: dependency('cuda'), install: true)
        """,
}
SCIKIT_BUILD = {
    "pyproject.toml": PYPROJECT.format("scikit-build-core", "scikit_build_core.build"),
    "CMakeLists.txt": """
        cmake_minimum_required(VERSION 3.24)
        project(tiny C CXX)
        option(TINY_CUDA "Build the kernels" OFF)
        find_package(Python COMPONENTS Interpreter Development.Module REQUIRED)
        python_add_library(tiny MODULE module.c WITH_SOABI)
        if(TINY_CUDA)
          if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES)
            set(CMAKE_CUDA_ARCHITECTURES native)
          endif()
          enable_language(CUDA)
          find_package(CUDAToolkit REQUIRED)
          target_sources(tiny PRIVATE answer.cu)
          target_link_libraries(tiny PRIVATE CUDA::cublas)
        endif()
        install(TARGETS tiny DESTINATION .)
        """,
}


def build_from_init(podman, folder, *selection):
    podman.tebuild("init", "--rehearse", folder)
    return only(podman.wheel(*selection, cwd=folder))["file"]


@pytest.mark.parametrize("files", [MESON, SCIKIT_BUILD], ids=["meson", "scikit-build"])
def test_a_cuda_project_gets_its_kernels_for_the_files_gpus(podman, tmp_path, files):
    write_files(tmp_path, SOURCES | files)
    wheel = build_from_init(podman, tmp_path, f"--only=arch={HOST}", "--set=sm=90;100")
    assert json.loads(tebuild("inspect", "--json", wheel, cwd=tmp_path).stdout)["sass"] == ["sm_90", "sm_100"]


def test_a_pure_python_project(podman, tmp_path):
    pyproject = PYPROJECT.format("setuptools", "setuptools.build_meta")
    write_files(tmp_path, {"pyproject.toml": pyproject, "tiny/__init__.py": "", "tiny/kernel.cu": ""})
    assert build_from_init(podman, tmp_path).endswith("tiny-1.0-py3-none-any.whl")
