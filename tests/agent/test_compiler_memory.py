"""Compiles that wait for memory, run out of it, or get more threads."""

import json

import pytest
from agent.compiler import memory, slots
from support.compiler_wrapper import Wrapper
from support.engines import wait_until
from support.projects import write_files

GIB = 1 << 30
# A compiler that runs a script of the test's before each compile: NAME.c.sh for the file NAME.c.
SCRIPTED = (
    '#!/bin/sh\necho "$@" >>{folder}/calls\n[ -e {folder}/"$2.sh" ] && . {folder}/"$2.sh"\nexec {real} "$@"\n'
)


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


def test_a_slice_gives_a_long_file_the_threads_that_memory_allows(build, tmp_path):
    build.write({"k.cu": ""})
    (build.state / memory.PEAKS_FILE).write_text(json.dumps({str(build.project / "k.cu"): 4 * GIB}))
    write_files(tmp_path, {"k.cu.sh": "exit 1"})
    build.be_slice(1, 1, {}, threads={str(build.project / "k.cu"): 4})
    for room, threads in ((0, 4), (13 * GIB, 3)):
        build.configure(jobs=8, memory=room)
        build.run("nvcc", "-c", "k.cu", code=1)
        assert f"--threads={threads} " in (tmp_path / "calls").read_text().splitlines()[-1]
