"""Stand-ins in the compiler wrapper, `cache merge` and the options of slices, with no container."""

import fcntl
import json
import os
import shutil
import subprocess
import tempfile

import pytest
from support import tebuild
from support.compiler_wrapper import Wrapper
from support.engines import wait_until
from support.projects import tiny_project, write_files

MARK = b"tebuild-placeholder:"
GENERATOR = {
    "main.c": '#include <stdio.h>\nint a(), b(), c();\nint main(int n, char** v) { printf("%s %d", v[1], a() + b() + c()); }\n',
    **{f"{name}.c": f"int {name}() {{ return {value}; }}\n" for name, value in zip("abc", (1, 2, 4))},
}


def build_with_cache(folder, name):
    return Wrapper(folder, name, ccache_env={"CCACHE_DIR": str(folder / name / "ccache")})


@pytest.fixture
def lister(tmp_path):
    """A slice that owns no file."""
    build = Wrapper(tmp_path)
    build.be_slice(0, 1, {})
    build.write(GENERATOR)
    return build


@pytest.mark.parametrize("archive", ["rcs", "rcsT"])
def test_a_program_of_stand_ins_makes_itself_real(lister, tmp_path, archive):
    for name in ("main", "a", "b", "c"):
        lister.run("gcc", "-fPIC", "-MD", "-c", f"{name}.c")
    subprocess.run(["ar", archive, "libab.a", "a.o", "b.o"], cwd=lister.project, check=True)
    lister.run("gcc", "-shared", "-Wl,-soname,libc1.so", "c.o", "-o", "libc1.so")
    lister.write({"link.rsp": "main.o -L. -lab -lc1 -Wl,-rpath,$ORIGIN"})
    lister.run("gcc", "@link.rsp", "-o", "generate")
    lister.write({"link.rsp": None})
    assert all(MARK in lister.read(name) for name in ("a.o", "libc1.so", "generate"))
    assert b"$ORIGIN" in lister.read("generate") and lister.read("a.d") == b"a.o: a.c\n"
    assert not lister.events("compiled") and not (tmp_path / "cache").exists()

    command = [lister.project / "generate", "sum"]
    programs = [subprocess.Popen(command, env=lister.env, stdout=subprocess.PIPE) for _ in range(3)]
    assert [each.communicate()[0] for each in programs] == [b"sum 7"] * 3
    assert len(lister.events("compiled")) == 4


def test_probes_get_true_answers(lister):
    lister.write({"conftest.c": "int a();\nint main() { return a(); }\n"})
    lister.run("gcc", "-c", "a.c")
    lister.run("gcc", "conftest.c", "a.o", "-o", "conftest")
    assert subprocess.run([lister.project / "conftest"]).returncode == 1
    lister.run("gcc", "-c", "conftest.c", "-fno-such-flag", code=1)


def test_a_trial_in_a_temporary_folder_gets_a_true_answer(lister):
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        write_files(folder, {"flag.c": "int x;\n"})
        lister.run("gcc", "-c", f"{folder}/flag.c", "-fno-such-flag", code=1)
    assert not lister.events("failed")


def test_an_object_that_embeds_a_stand_in_is_not_cached(lister):
    lister.write({"embeds.c": '__asm__(".incbin \\"a.o\\"");\n'})
    lister.run("gcc", "-c", "a.c")
    lister.be_slice(1, 1, {})
    assert lister.compile("gcc", "-c", "embeds.c") == "it embeds a stand-in"


def test_a_file_that_the_table_lacks_has_one_owner(tmp_path):
    owners = 0
    for number in (1, 2, 3):
        build = Wrapper(tmp_path, f"slice-{number}")
        build.write(GENERATOR)
        build.be_slice(number, 3, {"gone.c": 1})
        build.run("gcc", "-c", "a.c", "-o", f"{number}.o")
        owners += MARK not in build.read(f"{number}.o")
    assert owners == 1


def test_waiting_files_start_in_the_order_of_the_table(lister, tmp_path):
    sources = ["b.c", "main.c", "a.c", "c.c"]
    for source in sources:
        lister.run("gcc", "-c", source)
    lister.be_slice(1, 2, {event["name"]: 1 for event in lister.events("deferred")})
    write_files(tmp_path, {"slots/0": ""})
    with open(tmp_path / "slots/0") as only_slot:
        fcntl.flock(only_slot, fcntl.LOCK_EX)
        compilers = [lister.start("gcc", "-c", source) for source in reversed(sources)]
        wait_until(lambda: len(list(lister.state.glob("waiting-for-a-slot/*"))) == 4, "all four wait", 60)
    assert [each.wait() for each in compilers] == [0] * 4
    compiled = sorted(lister.events("compiled"), key=lambda event: event["started"])
    assert [os.path.basename(event["source"]) for event in compiled] == sources


def test_while_headers_are_precompiled_only_the_longest_file_reads_them_as_text(lister, tmp_path):
    sources = ["long.cpp", "medium.cpp", "short.cpp"]
    lister.write({"w.h": "int w();\n", **dict.fromkeys(sources, "#include <w.h>\nint x = w();\n")})
    for source in sources:
        lister.run("g++", "-I.", "-c", source)
    lister.be_slice(1, 2, {event["name"]: 1 for event in lister.events("deferred")})
    gate = f'case "$*" in *c++-header*) until [ -e {tmp_path}/go ]; do sleep 0.05; done;; esac'
    write_files(tmp_path, {"g++": f'#!/bin/sh\n{gate}\nexec g++ "$@"\n'})
    (tmp_path / "g++").chmod(0o755)
    programs = {**lister.config["programs"], "g++": str(tmp_path / "g++")}
    lister.configure(precompile=["w.h"], jobs=2, programs=programs)
    try:
        short = lister.start("g++", "-I.", "-c", "short.cpp")
        wait_until(lambda: list(lister.state.glob("precompiled/*.compiling")), "the header is begun", 60)
        lister.run("g++", "-I.", "-c", "long.cpp")
        medium = lister.start("g++", "-I.", "-c", "medium.cpp")
        (readers,) = lister.state.glob("precompiled/*.readers")
        wait_until(lambda: readers.stat().st_size == 2, "the second file is turned away", 60)
        lister.be_slice(1, 1, {})
        lister.run("gcc", "-c", "a.c")  # the file that waits holds no slot
    finally:
        (tmp_path / "go").touch()
    assert [short.wait(), medium.wait()] == [0, 0]
    states = {os.path.basename(each["source"]): each["precompiled"] for each in lister.events("compiled")}
    assert states == {"long.cpp": "pending", "medium.cpp": "ready", "short.cpp": "ready", "a.c": ""}


def merge(folder, into, *names):
    overridden = {"TEBUILD_CACHE": folder / "not-this"}
    return tebuild(
        "cache", "merge", *(folder / name for name in names), "--cache", folder / into, env=overridden
    )


def test_a_merge_keeps_the_objects_of_every_cache(tmp_path):
    """Both caches have a list of inputs under one key."""
    states = {"old": '#include "old.h"\n', "new": '#include "new.h"\n'}
    for name, text in states.items():
        build = build_with_cache(tmp_path, name)
        build.write({"a.c": '#include "a.h"\n', "a.h": text, f"{name}.h": f"int {name};\n"})
        assert build.compile("gcc", "-c", "a.c") == "miss"
    last = build_with_cache(tmp_path, "last")
    merge(tmp_path, "last", *states)
    for name, text in states.items():
        last.write({"a.h": text})
        assert last.compile("gcc", "-c", "a.c") == "hit" and name.encode() in last.read("a.o")
    last.write({"new.h": "int newer;\n"})
    assert last.compile("gcc", "-c", "a.c") == "miss"
    assert last.events("compiled")[-1]["miss"] == "new.h changed"
    assert last.events("compiled")[0]["peak_memory"] > 0


def test_slices_that_each_precompiled_a_header_share_their_objects(tmp_path):
    def compile_with_header(build, *names):
        build.run("g++", "-x", "c++-header", "common.h", "-o", "common.h.gch")
        return [
            build.compile("g++", "-Werror=invalid-pch", "-include", "common.h", "-c", f"{name}.cpp")
            for name in names
        ]

    write_files(
        tmp_path / "project", {"common.h": "int f();\n", "a.cpp": "int a = f();", "b.cpp": "int b = f();"}
    )
    for name in "ab":
        compile_with_header(build_with_cache(tmp_path, name), name)
    last = build_with_cache(tmp_path, "last")
    merge(tmp_path, "last", "a", "b")
    assert compile_with_header(last, "a", "b") == ["hit", "hit"]
    last.write({"common.h": "long f();\n"})
    assert compile_with_header(last, "a") == ["miss"]


def test_a_merge_takes_the_newer_costs_and_nothing_that_is_not_an_entry(tmp_path):
    def record(time):
        return json.dumps({"recorded": time, "fixed_seconds": 0, "jobs": 1, "files": []})

    entry = "a/b/" + "c" * 32
    files = {entry: "x", entry + ".tmp": "", "a/stats": "", "slots/0": "", "costs/bad.json": "{"}
    write_files(tmp_path / "one/ccache", {**files, "costs/1.json": record(2), "costs/2.json": record(2)})
    write_files(tmp_path / "own/ccache", {"costs/1.json": record(1), "costs/2.json": record(3)})
    (tmp_path / "one/ccache/a/b" / ("d" * 32)).symlink_to(tmp_path / "one/ccache" / entry)
    (tmp_path / "empty").mkdir()
    merged = merge(tmp_path, "own", "one", "one", "own", "empty")
    assert [line.split()[1] for line in merged.stdout.splitlines()] == ["1", "0", "0", "0"]
    assert "empty has no compiler cache" in merged.stderr
    own = tmp_path / "own/ccache"
    found = {str(path.relative_to(own)) for path in own.rglob("*") if path.is_file()}
    assert found == {entry, "merged", "costs/1.json", "costs/2.json"}
    assert [json.loads((own / f"costs/{n}.json").read_text())["recorded"] for n in (1, 2)] == [2, 3]

    shutil.rmtree(tmp_path / "own")
    refused = tebuild(
        "cache", "merge", tmp_path / "one", tmp_path / "typo", "--cache", tmp_path / "own", code=1
    )
    assert "typo is not a folder" in refused.stderr and not own.exists()


def test_pruning_to_a_size_keeps_what_was_used_last(tmp_path):
    (tmp_path / "tebuild-scratch").mkdir()
    for age, name in enumerate("cab"):
        write_files(tmp_path, {f"ccache/0/0/{name * 32}": "x" * 1000})
        os.utime(tmp_path / f"ccache/0/0/{name * 32}", (1000 - age, 1000 - age))
    tebuild("cache", "prune", "--max-size=2kB", "--cache", tmp_path)
    assert sorted(path.name[0] for path in tmp_path.glob("ccache/0/0/*")) == ["a", "c"]
    assert "is not a size" in tebuild("cache", "prune", "--max-size=big", "--cache", tmp_path, code=2).stderr


@pytest.mark.parametrize("share", ["0/2", "3/2", "2", "1/", "a/b", "1/2/3", "1/99999999999", "1/257"])
def test_a_malformed_slice_is_refused(tmp_path, share):
    assert (
        "is not I/N" in tebuild("wheel", tiny_project(tmp_path), "--dry-run", "--slice", share, code=2).stderr
    )


@pytest.mark.parametrize("value", [0, 257, "many", 1.5, "{python}"])
def test_a_wrong_number_of_slices_is_refused(tmp_path, value):
    refused = tebuild("validate", tiny_project(tmp_path, wheel={"slices": value}), code=1)
    assert "is not a number of slices" in refused.stdout + refused.stderr
