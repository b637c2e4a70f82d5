"""`init --rehearse` corrects the file for each kind of project, and a failed `wheel` names the same change."""

import hashlib
import re
import shutil

import pytest
from support import tebuild
from support.adoption import read_file, wheel_of
from support.engines import HOST
from support.projects import MODULE, commit_all, only, write_files, write_release_file
from support.static_site import serve_folder

release = pytest.mark.release
ANSWER = 'extern "C" int answer() { return 42; }\n'
KERNEL = "__global__ void fill(float* x) { *x = 1; }\nvoid launch(float* x) { fill<<<1, 1>>>(x); }\n" + ANSWER
SOURCES = {"module.c": MODULE, "kernel.cu": KERNEL, "cpu.cpp": ANSWER}
PYPROJECT = (
    '[build-system]\nrequires = ["{}"]\nbuild-backend = "{}"\n[project]\nname = "tiny"\nversion = "1.0"\n'
)
# `flags` are nvcc's, or None for a build without kernels.
SETUP = """
import os, subprocess
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
flags, top, more = [], ".", dict()
{}
class Build(build_ext):
    def run(self):
        compiler = ["g++", "-fPIC", top + "/cpu.cpp"] if flags is None else ["nvcc", "-Xcompiler=-fPIC", top + "/kernel.cu", *flags]
        subprocess.run([*compiler, "-c", "-o", "answer.o"], check=True)
        super().run()
module = Extension("tiny", [top + "/module.c"], extra_objects=["answer.o"], libraries=["cudart", "stdc++"])
setup(name="tiny", version="1.0", ext_modules=[module], cmdclass=dict(build_ext=Build), **more)
"""
LISTS = """
cmake_minimum_required(VERSION 3.24)
project(tiny C CXX)
find_package(Python COMPONENTS Interpreter Development.Module REQUIRED)
python_add_library(tiny MODULE module.c WITH_SOABI)
install(TARGETS tiny DESTINATION .)
{}
if(HAS_KERNELS)
  enable_language(CUDA)
  target_sources(tiny PRIVATE kernel.cu)
else()
  target_sources(tiny PRIVATE cpu.cpp)
endif()
"""
NEEDS_A_GPU_LIST = """
archs = os.environ.get("TINY_CUDA_ARCHS")
flags = [f"-gencode=arch=compute_{sm},code=sm_{sm}" for sm in archs.split(",")] if archs else None
"""


def setuptools_project(text=""):
    return SOURCES | {"setup.py": SETUP.format(text)}


def cmake_project(text):
    pyproject = PYPROJECT.format("scikit-build-core", "scikit_build_core.build")
    return SOURCES | {"pyproject.toml": pyproject, "CMakeLists.txt": LISTS.format(text)}


def adopt(podman, folder, files, code=0):
    """Returns the file and the messages. Each value of the file must have its reason, and no guess be left."""
    write_files(folder, files)
    result = podman.tebuild("init", "--rehearse", folder, code=code)
    tebuild("validate", "--strict", cwd=folder)
    text = (folder / "tebuild.yaml").read_text()
    assert [line for line in text.splitlines() if line and "#" not in line and not line.endswith(":")] == []
    assert code or "guess" not in text
    assert not (folder / "dist").exists()
    return read_file(folder), result.stderr


@release
def test_a_gpu_variable_with_no_default_is_set_and_is_the_fix_of_a_failed_wheel(podman, tmp_path):
    file, _ = adopt(podman, tmp_path, setuptools_project(NEEDS_A_GPU_LIST))
    assert wheel_of(file)["env"] == {"TINY_CUDA_ARCHS": "{sm|commas}"}
    assert file["matrix"]["sm"] == "75;80;86;90;100;120+PTX"

    write_release_file(tmp_path, {"cuda": "13.0", "sm": "90"})
    said = podman.tebuild("wheel", "--rehearse", cwd=tmp_path, code=1).stderr
    assert re.search(r'fix: +set `env: {TINY_CUDA_ARCHS: "{sm\|commas}"}`.*setup.py:7', said)


FOR_TWO_PYTHONS = """
import functools
Extension = functools.partial(Extension, py_limited_api=True, define_macros=[("Py_LIMITED_API", "0x030c0000")])
more["options"] = dict(bdist_wheel=dict(py_limited_api="cp312"))
more["classifiers"] = ["Programming Language :: Python :: 3.12", "Programming Language :: Python :: 3.13"]
"""


@release
@pytest.mark.parametrize("sharing", ["", FOR_TWO_PYTHONS], ids=["one Python", "two Pythons"])
def test_a_package_that_an_extra_offers_is_tested_with_and_not_required(podman, tmp_path, sharing):
    text = """more = dict(packages=["front"], entry_points={"console_scripts": ["front = front:main"]},
            extras_require={"old": ["six>=1.10", "idna", "pywin32; os_name == 'nt'"],
                            "all": ["six", "idna", "attrs"], "test": ["toml"]})"""
    files = setuptools_project(text + sharing) | {"front/__init__.py": "import six, idna, toml\nmain = print"}
    wheel = wheel_of(adopt(podman, tmp_path, files)[0])
    assert (wheel["test"]["requires"], wheel["requires"]) == (["idna", "six>=1.10"], ["toml"])
    assert ("shared_by" in wheel) == bool(sharing)
    assert wheel["waive"] == [{"rule": "undeclared-import", "match": ["six"]}]


@release
def test_a_cache_string_chooses_cuda_and_the_projects_own_gpus_are_kept(podman, tmp_path):
    text = """
        set(DEVICE cpu CACHE STRING "")
        option(TINY_NATIVE "" ON)
        option(TINY_PORTABLE "" OFF)
        set(TINY_GPUS_ARCHS "80;86" CACHE STRING "")
        if(DEVICE STREQUAL "cuda")
          set(HAS_KERNELS ON)
          set(CMAKE_CUDA_ARCHITECTURES ${TINY_GPUS_ARCHS})
          set_target_properties(tiny PROPERTIES CUDA_ARCHITECTURES "${CMAKE_CUDA_ARCHITECTURES}")
        endif()
        """
    file, said = adopt(podman, tmp_path, cmake_project(text))
    assert wheel_of(file)["config_settings"] == {
        "cmake.define.DEVICE": "cuda",
        "cmake.define.TINY_GPUS_ARCHS": "{sm}",
        "cmake.define.TINY_NATIVE": "OFF",
        "cmake.define.TINY_PORTABLE": "ON",
    }
    assert file["matrix"]["sm"] == "80+PTX;86+PTX" and "force_gencode" not in wheel_of(file)
    assert "only `{sm}` or `force_gencode` changes" in (tmp_path / "tebuild.yaml").read_text()
    assert "configured without CUDA" in said
    podman.wheel("--rehearse", f"--only=arch={HOST}", cwd=tmp_path)


@release
def test_mesons_options_and_a_missing_library(podman, tmp_path):
    files = {
        "pyproject.toml": PYPROJECT.format("meson-python", "mesonpy"),
        "meson.options": "option('cuda', type: 'boolean', value: false)\noption('native', type: 'boolean')",
        "meson.build": """
            project('tiny', 'c')
            assert(get_option('cuda'))
            assert(not get_option('native'))
            add_languages('cpp', 'cuda')
            needs = [dependency('cuda'), dependency('zlib')]
            python = import('python').find_installation(pure: false)
            python.extension_module('tiny', 'module.c', 'kernel.cu', dependencies: needs, install: true)
            """,
    }
    wheel = wheel_of(adopt(podman, tmp_path, SOURCES | files)[0])
    assert sorted(wheel["config_settings"]["setup-args"].split("\n")) == ["-Dcuda=true", "-Dnative=false"]
    assert wheel["libraries"] == ["zlib"]


@release
def test_kernels_that_ship_as_text_get_no_sm(podman, tmp_path):
    text = "flags, more = None, dict(packages=['jit'], package_data=dict(jit=['*.cu']))"
    file, _ = adopt(podman, tmp_path, setuptools_project(text) | {"jit/__init__.py": "", "jit/k.cu": KERNEL})
    assert "sm" not in file["matrix"] and file["matrix"]["cuda"] == ["13.0"]


@release
def test_kernels_that_nothing_turns_on_are_the_question(podman, tmp_path):
    file, said = adopt(podman, tmp_path, setuptools_project("flags = None"), code=1)
    assert "what makes the build compile its kernels?" in said and "sm" in file["matrix"]
    assert "# question: what makes" in (tmp_path / "tebuild.yaml").read_text()


@release
def test_a_gpu_that_the_code_refuses_is_dropped_and_a_missing_header_is_added(podman, tmp_path):
    guard = "#if __CUDA_ARCH__ && __CUDA_ARCH__ < 800\n#error too old\n#endif\n"
    header = '#define HEADER "cudaProfiler.h"\n#include HEADER\n'
    file, _ = adopt(podman, tmp_path, setuptools_project() | {"kernel.cu": guard + header + KERNEL})
    assert file["matrix"]["sm"] == "80;86;90;100;120+PTX" and wheel_of(file)["cuda_components"] == [
        "profiler"
    ]


@release
def test_a_gpu_that_this_cuda_lacks_is_replaced(podman, tmp_path):
    text = "flags = ['-gencode=arch=compute_70,code=sm_70', '-gencode=arch=compute_89,code=sm_89']"
    file, _ = adopt(podman, tmp_path, setuptools_project(text))
    assert (file["matrix"]["sm"], wheel_of(file)["force_gencode"]) == ("89", "true")


@release
def test_a_setup_py_in_a_subfolder_gets_the_files_above_it(podman, tmp_path):
    text = "top = os.path.dirname(os.getcwd())"
    write_files(tmp_path, SOURCES | {"python/setup.py": SETUP.format(text)})
    commit_all(tmp_path)
    file, _ = adopt(podman, tmp_path / "python", {})
    assert (file["project"]["source"], wheel_of(file)["directory"]) == ("..", "python")
    assert "sm" in file["matrix"]


@release
def test_the_name_that_setup_py_downloads(podman, tmp_path):
    text = """
import platform, sys, urllib.error, urllib.request
if "bdist_wheel" in sys.argv and os.getenv("TINY_FORCE_BUILD", "FALSE") != "TRUE":
    name = f"tiny-1.0+cuda13.0-cp312-cp312-linux_{platform.machine()}.whl"
    urllib.request.urlopen(f"https://github.com/example/tiny/releases/download/wheels-1.0/{name}")
"""
    file, _ = adopt(podman, tmp_path, setuptools_project(text))
    wheel = wheel_of(file)
    assert wheel["asset"] == "tiny-{version}+cuda{cuda_minor}-{python_tag}-{abi_tag}-linux_{arch}.whl"
    assert (wheel["env"], wheel["downloader"]) == (
        {"TINY_FORCE_BUILD": "TRUE"},
        {"unset": ["TINY_FORCE_BUILD"]},
    )
    assert (file["project"]["tag"], file["project"]["repository"]) == ("wheels-{version}", "example/tiny")


@release
def test_what_cmake_fetches_becomes_a_download(podman, tmp_path):
    write_files(tmp_path, {"dependency/top/CMakeLists.txt": ""})
    archive = shutil.make_archive(tmp_path / "site/dependency", "gztar", tmp_path / "dependency")
    with serve_folder(tmp_path / "site") as server:
        url = server.url + "dependency.tar.gz"
        text = f"include(FetchContent)\nFetchContent_Declare(d URL {url})\nFetchContent_MakeAvailable(d)"
        file, _ = adopt(podman, tmp_path / "project", cmake_project(text + "\nset(HAS_KERNELS ON)"))
    digest = hashlib.sha256((tmp_path / archive).read_bytes()).hexdigest()
    assert wheel_of(file)["downloads"] == [{"url": url, "sha256": digest}] and "network" not in wheel_of(file)


@release
@pytest.mark.parametrize("manifest", ["include *.cu", ""])
def test_a_project_on_pypi_gets_an_sdist_if_that_builds(podman, tmp_path, manifest):
    files = {"README.md": "pip install tiny\n", "MANIFEST.in": manifest}
    file, said = adopt(podman, tmp_path, setuptools_project() | files)
    assert wheel_of(file)["publish_to"] == ["pypi"] and "local_version" not in wheel_of(file)
    assert ("companions" in file, "the file has no sdist" in said) == (bool(manifest), not manifest)


@release
def test_a_setup_py_that_asks_torch_for_a_gpu_is_told_of_one(podman, tmp_path):
    text = """
import torch
flags = ["-arch=sm_%d%d" % torch.cuda.get_device_capability()] if torch.cuda.is_available() else None
"""
    files = {"setup.cfg": "[options]\ninstall_requires = torch==2.11.*\n"}
    file, _ = adopt(podman, tmp_path, setuptools_project(text) | files)
    assert (wheel_of(file)["assume_gpu"], wheel_of(file)["force_gencode"]) == ("true", "true")
    assert file["matrix"]["sm"].startswith("75;")
    assert only(podman.wheel("--rehearse", f"--only=arch={HOST}", cwd=tmp_path))["result"] == "rehearsed"


def test_without_an_engine_no_file_is_touched(tmp_path):
    write_files(tmp_path, setuptools_project() | {"tebuild.yaml": "mine: 1"})
    tebuild(
        "init",
        "--rehearse",
        "--force",
        cwd=tmp_path,
        env={"PATH": "", "TEBUILD_CACHE": tmp_path / ".c"},
        code=3,
    )
    assert (tmp_path / "tebuild.yaml").read_text() == "mine: 1"


@release
def test_a_package_that_imports_opencv_is_tested_without_a_desktops_libraries(podman, tmp_path):
    text = """more = dict(packages=["front"], install_requires=["opencv-python"])
import functools
Extension = functools.partial(lambda make, _name, *rest, **more: make("front.tiny", *rest, **more), Extension)"""
    file = adopt(podman, tmp_path, setuptools_project(text) | {"front/__init__.py": "import cv2"})[0]
    assert "test" not in wheel_of(file)
    said = podman.tebuild("wheel", "--rehearse", f"--only=arch={HOST}", cwd=tmp_path).stdout
    assert "1 extension module(s) imported" in said

    write_release_file(tmp_path, {"cuda": "13.0", "sm": "75"}, {"test": {"imports": ["front"]}})
    said = podman.tebuild("wheel", "--rehearse", cwd=tmp_path, code=1).stderr
    assert re.search(r"fix: +the test's container has no lib\S+: leave that import out", said)
