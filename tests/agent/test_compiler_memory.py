"""Compiles that wait for memory, run out of it, or get more threads."""

import json
import random
import sys
from pathlib import Path

import pytest
from agent.compiler import memory, memory_grants, processes, slots
from support.compiler_wrapper import Wrapper
from support.engines import wait_until
from support.projects import write_files

MIB, GIB = 1 << 20, 1 << 30
# A compiler that runs a script of the test's before each compile: NAME.c.sh for the file NAME.c.
SCRIPTED = (
    '#!/bin/sh\necho "$@" >>{folder}/calls\n[ -e {folder}/"$2.sh" ] && . {folder}/"$2.sh"\nexec {real} "$@"\n'
)

# A compiler that grows and shrinks when the test makes the files NAME.grow and NAME.shrink.
GROWING = """
import os, pathlib, sys, time
def wait_for(suffix):
    while not os.path.exists(sys.argv[1] + suffix):
        time.sleep(0.02)
pathlib.Path(sys.argv[1] + ".new").write_text(str(os.getpid()))
os.rename(sys.argv[1] + ".new", sys.argv[1] + ".pid")
wait_for(".grow")
held = b"x" * (100 << 20)
wait_for(".shrink")
del held
wait_for(".end")
sys.exit(7)
"""


def meminfo(available, swap_free=0, swap=0):
    sizes = {"MemAvailable": available, "SwapFree": swap_free, "SwapTotal": swap}
    return "".join(f"{name}: {megabytes << 10} kB\n" for name, megabytes in sizes.items())


@pytest.fixture
def build(tmp_path):
    build = Wrapper(tmp_path, jobs=2, meminfo=str(tmp_path / "meminfo"))
    real = build.config["programs"]
    scripts = {name: SCRIPTED.format(folder=tmp_path, real=real[name]) for name in ("gcc", "nvcc")}
    write_files(tmp_path, {**scripts, "meminfo": meminfo(8000)})
    for name in scripts:
        (tmp_path / name).chmod(0o755)
    build.configure(programs={**real, **{name: str(tmp_path / name) for name in scripts}})
    build.write({"a.c": "int a;\n", "b.c": "int b;\n"})
    return build


def test_a_compile_starts_only_when_its_peak_and_its_threads_fit():
    def claim(gibibytes, count=1):
        return slots.Claim("run", "", 4, 4, 0, count, gibibytes * GIB, 10 * GIB)

    assert slots.next_in_line([claim(4)], [claim(3)] * 2) and not slots.next_in_line(
        [claim(5)], [claim(3)] * 2
    )
    assert slots.next_in_line([claim(99)], []), "a file that is too large still gets its try"
    assert slots.next_in_line([claim(1)], [claim(1, 3)]) and not slots.next_in_line(
        [claim(1, 2)], [claim(1, 3)]
    )


def growing_claim(peak, *granted):
    return slots.Claim("run", "", 4, 4, 0, machine_memory=10, peak=peak, granted=list(granted))


def test_memory_is_granted_only_while_every_compile_can_still_reach_its_peak():
    def gets(wanted, *others):
        return slots.with_more_memory(growing_claim(6, 1), 0, wanted, list(others)).granted == [wanted]

    assert gets(4, growing_claim(6, 4)) and not gets(5, growing_claim(6, 4), growing_claim(6, 1))
    assert not gets(5, growing_claim(6, 6))
    assert slots.with_more_memory(growing_claim(99, 1), 0, 99, []).granted == [99]
    assert not slots.next_in_line([growing_claim(3, 3)], [growing_claim(9, 8)])


def test_growing_compiles_never_block_each_other_or_pass_the_limit():
    chance = random.Random(1)
    for _ in range(200):
        claims = [growing_claim(chance.randint(1, 10), 0) for _ in range(chance.randint(2, 6))]
        while claims:
            chance.shuffle(claims)
            before = list(claims)
            for number, claim in enumerate(claims):
                wanted = chance.randint(claim.granted[0] + 1, claim.peak)
                others = claims[:number] + claims[number + 1 :]
                claims[number] = slots.with_more_memory(claim, 0, wanted, others)
                assert sum(each.granted[0] for each in claims) <= 10
            assert claims != before
            claims = [each for each in claims if each.granted != [each.peak]]


def test_threads_with_known_memory_start_as_soon_as_one_core_is_free():
    three = slots.Claim("run", "", 4, 4, 0, slots=3, shares_cores=True)
    assert slots.next_in_line([three], [three]) and not slots.next_in_line([three], [three] * 2)


def test_the_levels_of_a_compile_go_by_cpu_time():
    samples = memory_grants.Samples()
    for seconds, size in [(1, 300), (2, 900), (2, 5000), (10, 100)]:
        assert samples.levels(1000) == []
        samples.add({1: processes.Process(0, 0, 1), 2: processes.Process(1, seconds, size)})
    assert samples.levels(1000) == [100] * 8 + [300, 1000]


def test_a_compile_is_paused_until_another_has_passed_its_peak(build, tmp_path):
    def is_paused(name):
        return ") T " in Path(f"/proc/{(tmp_path / f'{name}.pid').read_text()}/stat").read_text()

    def largest_grant():
        claims = (slots.read_claim(str(tmp_path / f"slots/{number}")) for number in range(2))
        return max(granted for claim in claims for granted in [0, *claim.granted])

    levels = {str(build.project / f"{name}.cu"): [50 * MIB] * 9 + [200 * MIB] for name in "ab"}
    (build.state / memory.LEVELS_FILE).write_text(json.dumps(levels))
    build.configure(memory=300 * MIB)
    build.write({"a.cu": "", "b.cu": ""})
    scripts = {
        f"{name}.cu.sh": f"exec {sys.executable} {tmp_path}/growing.py {tmp_path}/{name}" for name in "ab"
    }
    write_files(tmp_path, {"growing.py": GROWING, **scripts})
    compiles = [build.start("nvcc", "-c", f"{name}.cu") for name in "ab"]
    try:
        wait_until(lambda: len(list(tmp_path.glob("*.pid"))) == 2, "both compile", 60)
        (tmp_path / "a.grow").touch()
        wait_until(lambda: largest_grant() == 200 * MIB, "a.cu has its peak", 60)
        (tmp_path / "b.grow").touch()
        wait_until(lambda: is_paused("b"), "b.cu is paused", 60)
        assert not is_paused("a")
        (tmp_path / "a.shrink").touch()
        wait_until(lambda: not is_paused("b"), "b.cu goes on", 60)
    finally:
        write_files(tmp_path, {f"{name}.{step}": "" for name in "ab" for step in ("grow", "shrink", "end")})
    assert [each.wait() for each in compiles] == [7, 7] and not build.events("out-of-memory")


@pytest.mark.parametrize(
    "sizes, beside_others, alone",
    [((1000,), False, False), ((300,), True, False), ((30,), True, True), ((30, 900, 1000), False, False)],
)
def test_when_a_compiler_must_give_way(sizes, beside_others, alone):
    assert [memory.must_give_way(meminfo(*sizes), each) for each in (False, True)] == [beside_others, alone]


def test_a_killed_compiler_gets_one_more_try_and_is_the_kernels_first_choice(build, tmp_path):
    once = f"cat /proc/self/oom_score_adj >{tmp_path}/score; rm {tmp_path}/a.c.sh; kill -9 $$"
    write_files(tmp_path, {"a.c.sh": once, "b.c.sh": "kill -9 $$"})
    assert build.run("gcc", "-c", "a.c") == "" and build.read("a.o")
    assert (tmp_path / "score").read_text() == "1000\n"
    build.run("gcc", "-c", "b.c", code=137)
    assert len(build.events("out-of-memory")) == 2 and (tmp_path / "calls").read_text().count("b.c") == 2


def test_the_newest_compiler_gives_way_when_memory_runs_short_and_then_runs_alone(build, tmp_path):
    wait = "touch {0}/{1}.began; until [ -e {0}/{1}.go ]; do sleep 0.05; done"
    write_files(tmp_path, {f"{name}.c.sh": wait.format(tmp_path, name) for name in "ab"})
    compiles = []
    try:
        for name in "ab":
            compiles.append(build.start("gcc", "-c", f"{name}.c"))
            wait_until((tmp_path / f"{name}.began").exists, f"{name}.c compiles", 60)
        (tmp_path / "short").write_text(meminfo(200))
        (tmp_path / "short").rename(tmp_path / "meminfo")
        wait_until(lambda: build.events("out-of-memory"), "one gives way", 60)
    finally:
        write_files(tmp_path, {"a.go": "", "b.go": ""})
    assert [each.wait() for each in compiles] == [0, 0]
    assert [each["source"][-3:] for each in build.events("out-of-memory")] == ["b.c"]
    first, second = sorted(build.events("compiled"), key=lambda each: each["source"])
    assert second["started"] > (build.project / "a.o").stat().st_mtime > first["started"]


@pytest.mark.parametrize("levels, most", [([4 * GIB], 3), ([GIB, 4 * GIB], 4)])
def test_a_slice_gives_a_long_file_the_threads_that_memory_allows(build, tmp_path, levels, most):
    build.write({"k.cu": ""})
    (build.state / memory.LEVELS_FILE).write_text(json.dumps({str(build.project / "k.cu"): levels}))
    write_files(tmp_path, {"k.cu.sh": "exit 1"})
    build.be_slice(1, 1, {}, threads={str(build.project / "k.cu"): 4})
    for room, threads in ((0, 4), (13 * GIB, most)):
        build.configure(jobs=8, memory=room)
        build.run("nvcc", "-c", "k.cu", code=1)
        assert f"--threads={threads} " in (tmp_path / "calls").read_text().splitlines()[-1]
