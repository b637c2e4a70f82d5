"""Slices with real build systems, with faults, and on several engines."""

import shutil
import signal

import pytest
from support.engines import FOREIGN
from support.faults import STALL, wait_for_log
from support.projects import MODULE, only, tiny_project, write_files, write_release_file
from support.slices import Builds, project_with_traps

TORCH_SETUP = """
from setuptools import setup
from torch.utils.cpp_extension import BuildExtension, CUDAExtension
setup(name="tiny", version="1.0", cmdclass={"build_ext": BuildExtension},
      ext_modules=[CUDAExtension("tiny", ["module.cpp", "answer.cpp", "kernel.cu", "other.cu"])])
"""
SCIKIT_BUILD = """
[build-system]
requires = ["scikit-build-core"]
build-backend = "scikit_build_core.build"
[project]
name = "tiny"
version = "1.0"
"""
CMAKE_WITH_GENERATED_FILES = """
cmake_minimum_required(VERSION 3.24)
project(tiny C)
configure_file(value.h.in value.h)
configure_file(place.c.in place.c)
add_library(tiny SHARED a.c b.c c.c d.c place.c)
target_include_directories(tiny PRIVATE ${CMAKE_BINARY_DIR})
target_precompile_headers(tiny PRIVATE <stdio.h>)
install(TARGETS tiny DESTINATION tiny)
"""
MORE_FILES = {f"{name}.c": f'#include "value.h"\nint {name}(void) {{ return VALUE; }}\n' for name in "abcd"}


def small_project(folder, **options):
    return tiny_project(folder, {**MORE_FILES, "value.h": "#define VALUE 1\n"}, **options)


def assert_two_slices_suffice(builds):
    builds.slice("first", "1/2")
    builds.slice("second", "2/2")
    digest, compiled = builds.whole("last", "first", "second")
    assert compiled == 0 and builds.whole("unsliced")[0] == digest


@pytest.mark.parametrize("row", [{"cuda": True}, {"arch": FOREIGN}], ids=["separable-cuda", "cross"])
def test_make_and_then_cmake(podman, tmp_path, row):
    assert_two_slices_suffice(Builds(podman, project_with_traps(tmp_path / "project", **row), tmp_path))


def test_scikit_build_core_in_its_temporary_folder(podman, tmp_path):
    files = {
        "pyproject.toml": SCIKIT_BUILD,
        "CMakeLists.txt": CMAKE_WITH_GENERATED_FILES,
        "value.h.in": "#define VALUE 1\n",
        "place.c.in": "const char* place(void) { return __FILE__; }\n",
        **MORE_FILES,
    }
    write_files(tmp_path / "project", files)
    file = write_release_file(tmp_path / "project", wheel={"test": {}})
    assert_two_slices_suffice(Builds(podman, file, tmp_path, "--no-smoke-test"))


def test_torchs_ninja(podman, tmp_path):
    files = {
        "setup.py": TORCH_SETUP,
        "module.cpp": MODULE,
        "answer.cpp": "int answer() { return 42; }\n",
        "kernel.cu": "__global__ void fill(int* x) { *x = 1; }\n",
        "other.cu": "__global__ void clear(int* x) { *x = 0; }\n",
    }
    write_files(tmp_path / "project", files)
    file = write_release_file(
        tmp_path / "project", {"cuda": "13.0", "torch": "2.11.0", "sm": "90"}, {"test": {}}
    )
    assert_two_slices_suffice(Builds(podman, file, tmp_path, "--no-smoke-test"))


def test_a_lost_a_killed_and_a_stale_slice_cost_only_time(podman, tmp_path):
    file = small_project(tmp_path / "project", prelude=STALL)
    builds = Builds(podman, file, tmp_path)
    write_files(file.parent, {"value.h": '#include "old.h"\n', "old.h": "#define VALUE 0\n"})
    builds.slice("stale", "1/1")
    write_files(file.parent, {"value.h": "#define VALUE 1\n"})
    digest, files = builds.whole("unsliced")

    killed = podman.start("wheel", *builds.arguments("killed"), "--slice=1/1", "--run-arg=--env=STALL=1")
    wait_for_log(tmp_path / "killed-out", "stalling", "slice-1.log")
    killed.send_signal(signal.SIGKILL)
    killed.communicate()
    own, left = builds.slice("second", "2/2")
    assert own + left == files
    assert builds.whole("lost", "second") == (digest, left)
    assert builds.whole("after-the-kill", "killed", "second") == (digest, 0)  # it stalled after its compiles
    builds.slice("first", "1/2")
    # The stale lists of inputs come first, and so take the place of the others.
    assert builds.whole("last", "stale", "first", "second") == (digest, 0)


def test_recorded_costs_give_a_long_file_a_slice_of_its_own(podman, tmp_path):
    file = small_project(tmp_path / "project")
    functions = "".join(f"int f{n}(int x) {{ return x * {n} % 7; }}\n" for n in range(3000))
    write_files(file.parent, {"long.c": functions})
    builds = Builds(podman, file, tmp_path, "--jobs=1")  # a second core would take small files meanwhile
    builds.whole("unsliced")
    shutil.copytree(tmp_path / "unsliced/ccache/costs", tmp_path / "both/ccache/costs")
    assert [builds.slice("both", share) for share in ("1/2", "2/2")] == [(1, 6), (6, 1)]
    assert "list the files" not in next(tmp_path.glob("both-out/*/slice-2.log")).read_text()


def test_only_the_slice_that_meets_a_compiler_error_fails(podman, tmp_path):
    file = small_project(tmp_path / "project")
    write_files(file.parent, {"b.c": "#error not today\n"})
    builds = Builds(podman, file, tmp_path)
    ends = [podman.start("wheel", *builds.arguments("cache"), "--slice", share) for share in ("1/2", "2/2")]
    results = sorted(("not today" in each.communicate()[1], each.returncode) for each in ends)
    assert results == [(False, 0), (True, 1)]


def test_a_build_that_imports_its_own_module_still_fills_the_cache(podman, tmp_path):
    file = small_project(tmp_path / "project")
    with open(file.with_name("setup.py"), "a") as setup:
        setup.write(
            "import sys\nif 'bdist_wheel' in sys.argv:\n    sys.path += glob.glob('build/lib*')\n    import tiny\n"
        )
    builds = Builds(podman, file, tmp_path)
    for share in ("1/2", "2/2"):
        assert "stopped" in only(podman.wheel(*builds.arguments("cache"), "--slice", share))["message"]
    assert builds.whole("cache")[1] == 0
