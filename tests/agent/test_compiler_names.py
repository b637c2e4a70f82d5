"""Every compiler goes through the wrapper, and runs as if the build had started it itself."""

import os
import shutil
import signal
import subprocess
import zlib

import pytest
from support.compiler_wrapper import Wrapper
from support.engines import HOST, require, wait_until


@pytest.fixture
def wrapper(tmp_path):
    wrapper = Wrapper(tmp_path)
    wrapper.write({"a.c": '#include "a.h"\n', "a.h": "int old_name;\n"})
    return wrapper


def test_every_name_of_the_rows_compiler_shares_its_cache(wrapper):
    wrapper.write({"script": '#!/bin/sh\nexec /usr/bin/gcc "$@"\n'})
    (wrapper.project / "script").chmod(0o755)
    (wrapper.project / "any-name").symlink_to("/usr/bin/gcc")
    assert wrapper.compile("gcc", "-c", "a.c") == "miss"
    for name in (
        "cc",
        "/usr/bin/gcc",
        f"{HOST}-linux-gnu-gcc",
        os.path.realpath("/usr/bin/gcc"),
        "./any-name",
    ):
        assert wrapper.compile(name, "-c", "a.c") == "hit", name
    wrapper.run("./script", "-march=native", "-c", "a.c")
    assert [event["option"] for event in wrapper.events("native-cpu")] == ["-march=native"]


@pytest.mark.parametrize("compiler", ["clang", "/usr/bin/gcc"])
def test_another_compiler_is_cached_by_itself(wrapper, compiler):
    require(shutil.which(compiler), compiler)
    wrapper.configure(aliases={})
    assert [wrapper.compile(each, "-c", "a.c", "-o", "a.o") for each in ("gcc", compiler, compiler)] == [
        "miss",
        "miss",
        "hit",
    ]
    assert (b"clang" in wrapper.read("a.o")) == (compiler == "clang")
    wrapper.write({"a.h": "int new_name;\n"})
    assert wrapper.compile(compiler, "-c", "a.c", "-o", "a.o") == "miss" and b"new_name" in wrapper.read(
        "a.o"
    )


def test_a_copy_of_the_compiler_is_wrapped_under_any_name(wrapper):
    shutil.copy(os.path.realpath("/usr/bin/gcc"), wrapper.project / "translate")
    wrapper.env["GCC_EXEC_PREFIX"] = "/usr/lib/gcc/"
    assert [wrapper.compile("./translate", "-c", "a.c", "-o", "a.o") for _ in range(2)] == ["miss", "hit"]


def test_clang_keeps_the_mode_that_its_name_gives(wrapper):
    require(shutil.which("clang++"), "clang++")
    wrapper.write({"a.h": "void f() {}\n"})
    for name in ("clang", "clang++"):
        assert wrapper.compile(name, "-c", "a.c", "-o", "a.o") == "miss"
        assert (b"_Z1fv" in wrapper.read("a.o")) == (name == "clang++")


def test_other_programs_and_the_plain_compilers_are_left_alone(wrapper):
    wrapper.run("gcc-ar", "--version")
    wrapper.run("env", "TEBUILD_UNWRAPPED=1", "gcc", "-c", "a.c")
    assert b"old_name" in wrapper.read("a.o") and not wrapper.events("compiled")


def test_the_compiler_has_the_callers_input_output_and_umask(wrapper):
    process = wrapper.start("gcc", "-E", "-P", "-", stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert process.communicate("__STDC__")[0] == "1\n"
    for umask in (0o077, 0o022):
        assert wrapper.start("gcc", "-c", "a.c", umask=umask).wait() == 0
        assert (wrapper.project / "a.o").stat().st_mode & 0o777 == 0o666 & ~umask
    assert [event["hit"] for event in wrapper.events("compiled")] == [False, True]


def test_a_killed_call_gives_its_job_slot_back(wrapper):
    os.mkfifo(wrapper.project / "never.h")
    stuck = wrapper.start("gcc", "-include", "never.h", "-c", "a.c", start_new_session=True)
    wait_until(lambda: list(wrapper.state.glob("scratch/*/stderr")), "the compiler has started", 60)
    os.killpg(stuck.pid, signal.SIGKILL)
    stuck.wait()
    assert wrapper.compile("gcc", "-c", "a.c") == "miss"


def test_a_call_without_a_server_fails_and_says_so(wrapper):
    (wrapper.state / "socket").unlink()
    assert "the compiler wrapper has no server" in wrapper.run("gcc", "-c", "a.c", code=127)


def test_a_program_with_a_compilers_size_or_name_gets_its_own_arguments(wrapper):
    assert wrapper.run("cpp", "-P", "a.h") == "int old_name;\n"
    shutil.copy("/bin/echo", wrapper.project / "gen-cc")
    assert wrapper.run("./gen-cc", "a.h") == "a.h\n" and not wrapper.events("compiled")


def test_clang_names_its_own_output_and_tells_a_link_from_a_copy(wrapper):
    require(shutil.which("clang"), "clang")
    wrapper.run("clang", "-c", "-emit-llvm", "a.c")
    assert (wrapper.project / "a.bc").exists()
    wrapper.write({"a.h": "#pragma once\n#ifdef SEEN\nint twice;\n#endif\n#define SEEN\n"})
    wrapper.write({"a.c": '#include "a.h"\n#include "b.h"\n'})
    for make_twin in (os.symlink, shutil.copy2):
        (wrapper.project / "b.h").unlink(missing_ok=True)
        make_twin(wrapper.project / "a.h", wrapper.project / "b.h")
        wrapper.run("clang", "-c", "a.c", "-o", "a.o")
        assert (b"twice" in wrapper.read("a.o")) == (make_twin is shutil.copy2)


def test_the_cpu_is_an_input_when_a_response_file_asks_for_it(wrapper, tmp_path):
    wrapper.write({"flags": "-march=native"})
    wrapper.compile("gcc", "@flags", "-c", "a.c")
    [listed] = tmp_path.glob("cache/inputs/*/*")
    assert b"the CPU" in zlib.decompress(listed.read_bytes()[32:])
