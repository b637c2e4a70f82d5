"""A warm build equals a cold one: the cases that take too long for CI."""

import itertools
import json
import os
from pathlib import Path

import pytest
from support import ROOT
from support.compiler_wrapper import Wrapper
from support.edited_project import UNITS, EditedProject, gencodes
from support.emulation import registered_qemu
from support.engines import FOREIGN, HOST
from support.gpu_steps import check_one_more_target
from support.projects import only, tiny_project

SEED = int(os.environ.get("TEBUILD_TEST_SEED", "1"))
STEPS = int(os.environ.get("TEBUILD_TEST_STEPS", "100"))
*_, NEWEST_CUDA = json.loads((ROOT / "data/compatibility.json").read_text())["cuda"]


def test_a_warm_wheel_equals_a_cold_one_after_every_random_edit(podman, tmp_path):
    project = EditedProject(tmp_path, SEED)
    project.build(podman, "warm")
    for step, edits in enumerate(itertools.islice(project.random_steps(), STEPS), 1):
        print(f"seed {SEED}, step {step}:", *(edit.__name__ for edit in edits), flush=True)
        project.check_step(podman, edits)


def test_warm_objects_equal_cold_ones_after_every_random_edit(tmp_path):
    project = EditedProject(tmp_path, SEED)
    warm = Wrapper(tmp_path, ccache_env={"CCACHE_DIR": str(tmp_path / "warm/cache")})
    for edits in [[], *itertools.islice(project.random_steps(), STEPS)]:
        project.check_objects(warm, edits, list(UNITS))


@pytest.mark.parametrize(
    ("options", "hits"),
    [("-rdc=true", 2), ("-G -g", 1)],  # with -G, a cubin names its temporary file
)
def test_one_more_target_gives_the_bytes_of_a_cold_compile(tmp_path, options, hits):
    check_one_more_target(tmp_path, *options.split(), hits=hits)


@pytest.mark.parametrize(
    ("cuda", "arch"), [("12.2", HOST), ("12.8", HOST), ("13.0", FOREIGN), (NEWEST_CUDA, HOST)]
)
def test_each_nvcc_is_observed_and_shares_its_work_between_pythons_and_targets(podman, tmp_path, cuda, arch):
    project = EditedProject(tmp_path, cuda=cuda, arch=arch)
    project.write("targets", gencodes(80, 90))
    project.build(podman, "warm")
    project.row["python"] = "3.11"
    project.write_release_file()
    assert only(project.build(podman, "warm"))["manifest"]["usage"]["cache_misses"] == "0"
    warm = project.check_step(podman, [lambda: project.write("targets", gencodes(80, 86, 90), "kernel.cu")])
    assert (
        "4 of 6 runs of cicc and ptxas were cached" in Path(warm["file"]).with_name("build.log").read_text()
    )


def test_an_emulated_build_compiles_the_wrapper_and_is_observed(podman, tmp_path):
    files = {"answer.c": '#if __has_include("extra.h")\n#endif\nint answer(void) { return 42; }\n'}
    wheel = {"test": {}, "env": {"CC": "gcc-12"}}
    file = tiny_project(tmp_path / "project", files, row={"arch": FOREIGN}, wheel=wheel)
    options = [
        "--method=emulated",
        "--no-smoke-test",
        "--out",
        tmp_path / "out",
        "--cache",
        tmp_path / "cache",
    ]
    with registered_qemu():
        podman.tebuild("image", "bootstrap", f"--arch={FOREIGN}")
        podman.wheel(file, *options)
        (file.parent / "extra.h").touch()
        usage = only(podman.wheel(file, *options))["manifest"]["usage"]
    assert (usage["cache_hits"], usage["cache_misses"]) == ("1", "1")


def test_nvcc_shares_objects_between_build_folders_unless_line_tables_name_them(tmp_path):
    wrapper = Wrapper(tmp_path)
    wrapper.write({"k.cu": "namespace { __global__ void k() {} }", "one/0": "", "two/0": ""})
    results = [
        wrapper.compile("nvcc", flag, "-c", "../k.cu", cwd=cwd)
        for flag in ("-O3", "-lineinfo")
        for cwd in ("one", "two")
    ]
    assert results == ["miss", "hit", "miss", "miss"]


def test_a_device_link_gives_the_same_bytes_every_time(tmp_path):
    wrapper = Wrapper(tmp_path)
    wrapper.write({"k.cu": "__global__ void k() {}"})
    wrapper.run("nvcc", "-dc", "k.cu")
    made = set()
    for _ in range(2):
        wrapper.run("nvcc", "-g", "-dlink", "k.o", "-o", "linked.o")
        made.add(wrapper.read("linked.o"))
    assert len(made) == 1
