"""The compiler wrapper in a rehearsal, in front of the real nvcc, with no container."""

import json
import re

import pytest
from support import tebuild
from support.compiler_wrapper import Wrapper
from support.wheels import ARCH, findings_of, write_wheel

KERNEL = "__global__ void fill(int* x) { *x = 1; }\n"
ONLY_FOR_90 = "#if __CUDA_ARCH__ == 900\n{}\n#endif\n"
COMPILE = ["nvcc", "-Xcompiler=-fPIC", "-c", "k.cu", "-o", "k.o"]


@pytest.fixture
def wrapper(tmp_path):
    return Wrapper(tmp_path, rehearsal=True, sm=["90", "100"])


def marks_in(wrapper, name):
    return [line.decode() for line in re.findall(rb"\w+ kernels=[^\n]*", wrapper.read(name))]


def test_a_rehearsed_object_never_serves_a_real_build_and_a_host_object_does(wrapper):
    wrapper.write({"k.cu": KERNEL, "h.cpp": "int h;\n"})
    calls = [COMPILE, ["g++", "-c", "h.cpp"], ["nvcc", "-c", "h.cpp"]]
    assert [wrapper.compile(*call) for call in calls * 2] == ["miss"] * 3 + ["hit"] * 3
    assert marks_in(wrapper, "k.o") == ["object kernels=1 cuda=13 sm_100 sm_90"]
    rehearsed = wrapper.read("k.o")
    wrapper.configure(rehearsal=False)
    assert [wrapper.compile(*call) for call in calls] == ["miss", "hit", "hit"]
    assert marks_in(wrapper, "k.o") == [] and b".text._Z4fill" in wrapper.read("k.o")
    assert b".text._Z4fill" not in rehearsed


@pytest.mark.parametrize(
    ("source", "options", "named"),
    [
        (ONLY_FOR_90.format('#include "absent.h"'), [], "absent.h"),
        (ONLY_FOR_90.format("__device__ int f() { return misspelt; }"), [], "misspelt"),
        ('#include "include/own.cuh"\n', [], "in_header"),
        ("", ["-gencode=arch=compute_35,code=sm_35", "-gencode=arch=compute_90,code=sm_90"], "compute_35"),
    ],
)
def test_it_fails_as_the_real_build_would_for_any_target(wrapper, source, options, named):
    header = ONLY_FOR_90.format("__device__ int f() { return in_header; }")
    wrapper.write({"k.cu": source + KERNEL, "include/own.cuh": header})
    assert named in wrapper.run(*COMPILE, *options, code=1)


def test_a_header_that_only_another_target_reads_is_an_input(wrapper):
    wrapper.write({"k.cu": ONLY_FOR_90.format('#include "old.h"') + KERNEL, "old.h": "\n"})
    assert [wrapper.compile(*COMPILE) for _ in range(2)] == ["miss", "hit"]
    wrapper.write({"old.h": "#error edited\n"})
    assert "edited" in wrapper.run(*COMPILE, code=1)


@pytest.mark.parametrize(
    ("source", "options", "mark"),
    [
        (KERNEL, ["-arch=sm_90a", "-G"], "object kernels=1 cuda=13 compute_90 compute_90a sm_90a"),
        (
            KERNEL,
            ["-gencode=arch=compute_80,code=[sm_80,compute_80]"],
            "object kernels=1 cuda=13 compute_80 sm_80",
        ),
        (KERNEL, ["-gencode=arch=compute_100f,code=sm_100f"], "object kernels=1 cuda=13 sm_100f"),
        (KERNEL, ["-rdc=true"], "relocatable kernels=1 cuda=13 sm_100 sm_90"),
        (KERNEL, ["--std", "c++17", "-maxrregcount", "64", "-w"], "object kernels=1 cuda=13 sm_100 sm_90"),
        (KERNEL, ["--keep"], "object kernels=1 cuda=13 sm_100 sm_90"),
        ("int on_the_host;\n", [], "object kernels=0 cuda=13 sm_100 sm_90"),
    ],
)
def test_the_mark_names_what_nvcc_was_asked_for(wrapper, source, options, mark):
    wrapper.write({"k.cu": source})
    wrapper.run(*COMPILE, *options)
    assert marks_in(wrapper, "k.o") == [mark]


def test_a_call_whose_output_is_gpu_code_is_left_alone(wrapper):
    wrapper.write({"k.cu": KERNEL})
    wrapper.run("nvcc", "-ptx", "-arch=sm_90", "k.cu")
    assert b".entry _Z4fill" in wrapper.read("k.ptx")


def test_verify_refuses_a_wheel_with_rehearsed_code_under_any_name(wrapper, tmp_path):
    wrapper.write({"k.cu": KERNEL})
    wrapper.run("nvcc", "-shared", "-Xcompiler=-fPIC", "-Xlinker=--gc-sections,-s", "k.cu", "-o", "libk.so")
    wheel = write_wheel(tmp_path, {"p/libk.so": wrapper.read("libk.so")}, tags=f"py3-none-linux_{ARCH}")
    assert [each["rule"] for each in findings_of(wheel, severity="error")] == ["rehearsed"]
    assert "sm_90" not in json.loads(tebuild("inspect", "--json", wheel).stdout)["sass"]
