"""cicc and ptxas are cached by their input, with the real nvcc and no container."""

import os
import re

import pytest
from support.compiler_wrapper import Wrapper
from support.gpu_steps import KERNELS, check_one_more_target, compile_for


def test_one_more_target_compiles_only_that_and_gives_the_bytes_of_a_cold_compile(tmp_path):
    check_one_more_target(tmp_path, "-lineinfo")


def test_a_file_that_only_a_step_reads_is_an_input_of_the_step_and_of_the_whole(tmp_path):
    wrapper = Wrapper(tmp_path)
    wrapper.write({"k.cu": KERNELS, "ptxas.rsp": "-O3"})
    options = ["-Xptxas=--options-file=ptxas.rsp"]
    optimised = compile_for(wrapper, [90], *options)[0]
    assert compile_for(wrapper, [90], *options, "-DUNUSED")[2] == (2, 0)
    wrapper.write({"ptxas.rsp": "-O0"})
    made, _, steps = compile_for(wrapper, [90], *options, "-DUNUSED")
    assert steps == (1, 1) and made != optimised
    wrapper.write({"ptxas.rsp": "--no-such-option"})
    assert "no-such-option" in wrapper.run("nvcc", "-arch=sm_90", *options, "-c", "k.cu", code=255)


@pytest.mark.parametrize("option", ["-lineinfo", "-G"])
def test_the_time_of_a_source_does_not_reach_its_line_table(tmp_path, option):
    wrapper = Wrapper(tmp_path, no_cache=True)
    wrapper.write({"k.cu": "__global__ void k(int* a) { *a = 1; }"})
    cubins = set()
    for second in (1e9, 1.5e9):
        os.utime(wrapper.project / "k.cu", (second, second))
        wrapper.run("nvcc", option, "-c", "k.cu")
        cubins.add(wrapper.read("k.o"))
    assert len(cubins) == 1


def test_a_file_without_an_external_symbol_keeps_its_module_id_but_not_for_other_options(tmp_path):
    wrapper = Wrapper(tmp_path)
    wrapper.write({"k.cu": "namespace { __global__ void k() {} }"})

    def module_id(targets, *options):
        made, _, steps = compile_for(wrapper, targets, *options)
        return re.search(rb"_GLOBAL__N__\w+", made)[0], steps

    first, _ = module_id([90])
    os.utime(wrapper.project / "k.cu", (1e9, 1e9))
    assert module_id([80, 90]) == (first, (2, 2))
    assert module_id([90], "-DTWIN")[0] != first, "relocatable code needs an id for each object"
