"""The compiler wrapper's job slots, GPU targets and reports, with no container."""

import json
import re

import pytest
from agent.compiler import gpu_targets, slots
from agent.compiler.call import Call
from support import tebuild
from support.compiler_wrapper import Wrapper
from support.engines import wait_until
from support.projects import tiny_project

# This script plays a slow compiler: it says that it started, and runs until the test lets it go.
GATED = '#!/bin/sh\ntouch "$2.started"\nuntil [ -e "$2.go" ]; do sleep 0.02; done\n'


@pytest.fixture
def compiles(tmp_path):
    """start(run, name, **settings) starts a compile that ends when NAME.c.go exists."""
    gated = tmp_path / "gated"
    gated.write_text(GATED)
    gated.chmod(0o755)
    runs, processes = {}, {}

    def start(run, name, **settings):
        if run not in runs:
            runs[run] = Wrapper(tmp_path, run, programs={"gcc": str(gated)}, **settings)
        processes[name] = runs[run].start("gcc", "-S", f"{name}.c")
        return runs[run]

    yield start
    for name in processes:
        (tmp_path / f"project/{name}.c.go").touch()
    assert [process.wait() for process in processes.values()] == [0] * len(processes)


def started(folder):
    return {path.name.partition(".")[0] for path in folder.glob("project/*.started")}


def test_one_job_takes_any_free_slot_and_a_long_wait_names_the_holders(compiles, tmp_path):
    compiles("big", "a", jobs=2, machine_jobs=2)
    wait_until(lambda: started(tmp_path) == {"a"}, "the first slot is taken", 60)
    compiles("small", "b", jobs=1)
    wait_until(lambda: started(tmp_path) == {"a", "b"}, "--jobs 1 takes the second slot", 60)
    third = compiles("third", "c", jobs=1, machine_jobs=2)
    wait_until(lambda: third.events("waiting"), "the wait is reported", 60)
    assert third.events("waiting")[0]["holders"] == "big of another run has 1, small of another run has 1"
    assert started(tmp_path) == {"a", "b"}
    (tmp_path / "project/a.c.go").touch()
    wait_until(lambda: "c" in started(tmp_path), "the freed slot is taken", 60)


def test_a_free_slot_goes_to_the_run_with_the_fewest_and_never_past_its_jobs():
    big, small = slots.Claim("big", "", 4, 4, since=1), slots.Claim("small", "", 1, 1, since=2)
    assert slots.next_in_line([big, small], []) == big
    assert slots.next_in_line([big, small], [big] * 3) == small
    assert slots.next_in_line([big, small], [big] * 4) is None
    assert slots.next_in_line([big, small], [big, big, small]) == big
    assert slots.next_in_line([small], [big, small]) is None
    careful = big._replace(jobs=1, since=0)
    assert [slots.next_in_line([big, careful], held) for held in ([big], [])] == [None, careful]


@pytest.mark.parametrize(
    ("own", "row", "forced"),
    [
        ("70 80", "90 100", "90 100"),
        ("80 90a", "90 100", "90a 100"),
        ("90 90a", "90", "90 90a"),
        ("90a", "80 90 100", "90a"),
        ("90a", "100", "90a"),
        ("90a 100a 120a", "90 100", "90a 100a"),
        ("80 100a", "100", "100 100a"),
        ("80 100f", "90 100 103", "90 100f 103f"),
        ("100f", "90 103 120", "103f"),
        ("80 90", "90a 100f", "90a 100f"),
    ],
)
def test_force_gencode_keeps_a_projects_variants_of_the_rows_gpus(own, row, forced):
    flags = [word for sm in own.split() for word in ("-gencode", f"arch=compute_{sm},code=sm_{sm}")]
    call = Call("nvcc", ["-c", "k.cu"], {"NVCC_APPEND_FLAGS": " ".join(flags)})
    change = gpu_targets.apply(call, row.split(), [], force_gencode=True)
    passed = " ".join([*call.words(), call.env.get("NVCC_APPEND_FLAGS", "")])
    assert re.findall(r"code=sm_(\w+)", passed) == forced.split()
    assert change == ("" if own == forced else f"{own.replace(' ', ';')} -> {forced.replace(' ', ';')}")


@pytest.mark.parametrize(
    ("flags", "change"),
    [
        ("-c", "none -> 90;100f"),
        ("-c -gencode=arch=compute_90,code=sm_90 -gencode=arch=compute_100,code=sm_100", "90;100 -> 90;100f"),
        ("-c -arch=native", "native -> 90;100f"),
        ("-c -arch=sm_80", ""),
        ("-ptx", ""),
    ],
)
def test_without_force_the_row_fills_in_missing_targets_and_families(flags, change):
    assert gpu_targets.apply(Call("nvcc", [*flags.split(), "k.cu"], {}), ["90", "100f"], [], False) == change


@pytest.mark.parametrize(("own", "ptx"), [("-arch=sm_80", ["90"]), ("-arch=sm_90a", [])])
def test_the_rows_ptx_is_added_unless_the_file_has_only_variants(own, ptx):
    call = Call("nvcc", [own, "-c", "k.cu"], {})
    gpu_targets.apply(call, ["80", "90"], ["90"], force_gencode=True)
    assert re.findall(r"code=compute_(\w+)", " ".join(call.words())) == ptx


def test_an_options_value_is_never_taken_for_an_option_or_a_source():
    words = (
        "-Xptxas -v --compiler-options -E -Xcudafe --threads=2 -include x.cu -o -M.o -lineinfo -t4 -c k.cu"
    )
    call = Call("nvcc", words.split(), {})
    assert call.compiles_one_file() and call.output() == "-M.o" and not call.has("-v", "-l")
    assert [option.value for option in call.remove("-t")] == ["4"]
    assert call.words() == words.replace("-t4", "").split()


def test_code_for_this_cpu_is_reported_by_every_route_but_not_for_a_probe(tmp_path):
    wrapper = Wrapper(tmp_path, programs=dict.fromkeys(("gcc", "g++", "nvcc"), "/bin/true"))
    wrapper.write({"flags": "-mcpu=native"})
    wrapper.run("gcc", "-S", "@flags", "file.c")
    wrapper.run("nvcc", "-shared", "-Xcompiler", "-fPIC,-march=native", "forwarded.cu")
    wrapper.run("gcc", "-S", "-march=native", "-march=x86-64", "-mtune=native", "overridden.c")
    wrapper.run("gcc", "-S", "-march=native", "CMakeFiles/CMakeScratch/probe.c")
    reported = [(*event["sources"], event["option"]) for event in wrapper.events("native-cpu")]
    project = tmp_path / "project"
    assert reported == [(f"{project}/file.c", "-mcpu=native"), (f"{project}/forwarded.cu", "-march=native")]


def test_strip_leaves_line_tables_out_of_gpu_code_by_every_route(tmp_path):
    wrapper = Wrapper(tmp_path)
    wrapper.write({"k.cu": "__global__ void k(int* x) { *x = 1; }\n", "flags": "--generate-line-info"})
    words = ["nvcc", "-arch=sm_90", "-c", "k.cu"]
    wrapper.run(*words, "-lineinfo")
    assert b".debug_line" in wrapper.read("k.o")
    wrapper.configure(strip=True)
    wrapper.run(*words, "-lineinfo")
    assert b".debug_line" not in wrapper.read("k.o")
    wrapper.run(*words, "-optf", "flags")
    assert b".debug_line" not in wrapper.read("k.o")
    wrapper.env["NVCC_APPEND_FLAGS"] = "-lineinfo"
    wrapper.run(*words)
    assert b".debug_line" not in wrapper.read("k.o")


def test_each_build_system_is_told_the_gpus_in_a_spelling_that_it_takes(tmp_path):
    file = tiny_project(tmp_path, row={"cuda": "13.0", "sm": "80;90a;100f"})
    (plan,) = json.loads(tebuild("wheel", file, "--dry-run", "--json").stdout)["targets"]
    assert {"TORCH_CUDA_ARCH_LIST=8.0;9.0a;10.0", "CUDAARCHS=80-real;90a-real;100f-real"} <= set(plan["env"])
