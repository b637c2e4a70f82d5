"""What the compiler cache's key covers, with the real compilers and no container."""

import os
import shlex
import subprocess
from dataclasses import dataclass, field

import pytest
from support.compiler_wrapper import Wrapper
from support.object_store import object_store

USE = "const char* word(void) { return WORD; }\n"
OLD, NEW = '#define WORD "old word"\n', '#define WORD "new word"\n'


@pytest.fixture
def wrapper(tmp_path):
    return Wrapper(tmp_path)


@dataclass
class Edit:
    """Turns "old word" in the object of src/a.c into "new word"."""

    source: str
    flags: str
    before: dict
    after: dict
    env_before: dict = field(default_factory=dict)
    env_after: dict = field(default_factory=dict)


def when(condition):
    return f"#if {condition}\n{NEW}#else\n{OLD}#endif\n{USE}"


QUOTED, ANGLED = f'#include "w.h"\n{USE}', f"#include <w.h>\n{USE}"
INCBIN = 'asm(".incbin \\"w.bin\\"");'
ONCE = "#pragma once\n"
# fmt: off
EDITS = {
    "edited header": Edit(QUOTED, "", {"src/w.h": OLD}, {"src/w.h": NEW}),
    "odd file name": Edit(f'#include "a b#$:c.h"\n{USE}', "", {"src/a b#$:c.h": OLD}, {"src/a b#$:c.h": NEW}),
    "shadow in a new folder": Edit(ANGLED, "-Ione -I two", {"two/w.h": OLD}, {"one/w.h": NEW}),
    "shadow removed": Edit(ANGLED, "-Ione -Itwo", {"one/w.h": OLD, "two/w.h": NEW}, {"one/w.h": None}),
    "shadow beside the source": Edit(QUOTED, "-Itwo", {"two/w.h": OLD}, {"src/w.h": NEW}),
    "shadow beside a header": Edit(f"#include <x/y.h>\n{USE}", "-Itwo", {"two/x/y.h": '#include "w.h"', "two/w.h": OLD}, {"two/x/w.h": NEW}),
    "shadow of a system header": Edit(f"#include <iso646.h>\n#ifndef WORD\n{OLD}#endif\n{USE}", "-I.", {}, {"iso646.h": NEW}),
    "shadow with dots": Edit(f"#include <../w.h>\n{USE}", "-isystem one/x -isystem ./two/x", {"one/x/0": "", "two/x/0": "", "two/w.h": OLD}, {"one/w.h": NEW}),
    "shadow by CPATH": Edit(ANGLED, "", {"two/w.h": OLD}, {"one/w.h": NEW}, {"CPATH": "one:two"}),
    "shadow by -Wp": Edit(ANGLED, "-Wp,-Ione,-Itwo", {"two/w.h": OLD}, {"one/w.h": NEW}),
    "shadow of a computed name": Edit(f"#include NAME\n{USE}", "-Itwo '-DNAME=\"w.h\"'", {"two/w.h": OLD}, {"src/w.h": NEW}),
    "shadow of a forced include": Edit(USE, "-Itwo -include w.h", {"two/w.h": OLD}, {"w.h": NEW}),
    "include_next": Edit(ANGLED, "-Ione -Itwo -Ithree", {"one/w.h": "#include_next <w.h>", "three/w.h": OLD}, {"two/w.h": NEW}),
    "has_include": Edit(when("__has_include(<x/w.h>)"), "-Ione", {}, {"one/x/w.h": ""}),
    "has_include removed": Edit(when('!__has_include("w.h")'), "", {"src/w.h": ""}, {"src/w.h": None}),
    "has_include by a macro": Edit("#define MY_HAS_INCLUDE(x) __has_include(x)\n" + when("MY_HAS_INCLUDE(<w.h>)"), "-Ione", {}, {"one/w.h": ""}),
    "has_include by any macro": Edit("#define HAS(x) __has_include(#x)\n" + when("HAS(w.h)"), "", {}, {"src/w.h": ""}),
    "has_include of a macro": Edit(when("__has_include(NAME)"), "-Ione '-DNAME=<w.h>'", {}, {"one/w.h": ""}),
    "has_include after a comment": Edit(when("/* two\n lines */ __has_include(<w.h>)"), "-Itwo", {}, {"two/w.h": ""}),
    "has_include pasted together": Edit("#define JOIN(a, b) a##b\n" + when("JOIN(__has_, include)(<w.h>)"), "-Itwo", {}, {"two/w.h": ""}),
    "trigraphs and spliced lines": Edit(f'??=inc??/\nlude /*\n*/ "w.h"\n{USE}', "-trigraphs -Itwo", {"two/w.h": OLD}, {"src/w.h": NEW}),
    "response file of cc1": Edit(when("X"), "-Wp,@flags", {"flags": "-DX=0"}, {"flags": "-DX=1"}),
    "specs that appear": Edit(when("X"), "-Btwo/", {}, {"two/specs": "*cpp:\n-DX=1\n\n*cc1:\n\n\n"}),
    "variable of specs": Edit(when("X == 10"), "-specs=specs", {"specs": "*cpp:\n+ -DX=%:getenv(ANY_NAME 0)\n\n"}, {}, {"ANY_NAME": "2"}, {"ANY_NAME": "1"}),
    "random seed": Edit(QUOTED, "-frandom-seed=a.o", {"src/w.h": OLD}, {"src/w.h": NEW}),
    "imacros": Edit(USE, "-imacros w.h", {"w.h": OLD}, {"w.h": NEW}),
    "incbin": Edit(INCBIN, "", {"w.bin": "old word"}, {"w.bin": "new word"}),
    "incbin shadowed": Edit(INCBIN, "-Wa,-Ione -Wa,-Itwo -pipe", {"two/w.bin": "old word"}, {"one/w.bin": "new word"}),
    "assembler include": Edit('asm(".include \\"w.s\\"");', "-Ione", {"one/w.s": '.ascii "old word"\n'}, {"w.s": '.ascii "new word"\n'}),
    "nested response file": Edit(when("X"), "@outer", {"outer": "@inner", "inner": "-DX=0"}, {"inner": "'-DX=1'"}),
    "specs": Edit(when("X"), "-specs=outer", {"outer": "%include <./inner>\n", "inner": "*cpp:\n+ -DX=0\n\n"}, {"inner": "*cpp:\n+ -DX=1\n\n"}),
    "C_INCLUDE_PATH": Edit(ANGLED, "", {"one/w.h": OLD, "two/w.h": NEW}, {}, {"C_INCLUDE_PATH": "one"}, {"C_INCLUDE_PATH": "two"}),
}
# fmt: on


@pytest.mark.parametrize("edit", EDITS.values(), ids=EDITS)
def test_gcc_recompiles_after_a_change_that_matters_and_only_then(wrapper, edit):
    command = ["gcc", *shlex.split(edit.flags), "-c", "src/a.c", "-o", "a.o"]
    wrapper.write({"src/a.c": edit.source, "two/0": "", **edit.before})
    wrapper.env |= edit.env_before
    assert wrapper.compile(*command) == "miss"
    wrapper.write({"a.o": None, "src/unrelated.h": "", "two/unrelated.h": ""})
    wrapper.env["SOURCE_DATE_EPOCH"] = "1800000000"
    assert wrapper.compile(*command) == "hit" and b"old word" in wrapper.read("a.o")
    wrapper.write(edit.after)
    wrapper.env |= edit.env_after
    assert wrapper.compile(*command) == "miss" and b"new word" in wrapper.read("a.o")
    assert wrapper.compile(*command) == "hit" and b"new word" in wrapper.read("a.o")


def test_a_header_that_pragma_once_skipped_as_a_copy_is_an_input(wrapper):
    wrapper.write({"a.c": '#include "x/w.h"\n#include "y/w.h"\n', "x/w.h": ONCE, "y/w.h": ONCE})
    assert wrapper.compile("gcc", "-c", "a.c") == "miss"
    wrapper.write({"y/w.h": ONCE + NEW + USE})
    assert wrapper.compile("gcc", "-c", "a.c") == "miss" and b"new word" in wrapper.read("a.o")


def test_whether_copies_have_one_time_is_an_input_as_it_is_for_pragma_once(wrapper):
    wrapper.write(
        {"a.c": 'int a[] = {\n#include "x.h"\n#include "y.h"\n};', "x.h": ONCE + "1,", "y.h": ONCE + "1,"}
    )
    results = []
    for times in [(1, 1), (1, 2), (5, 5), (7, 8)]:
        for name, time in zip(["x.h", "y.h"], times):
            os.utime(wrapper.project / name, (time, time))
        results.append((wrapper.compile("gcc", "-c", "a.c"), wrapper.read("a.o")))
    once, twice = results[0][1], results[1][1]
    assert once != twice and results == [("miss", once), ("miss", twice), ("hit", once), ("hit", twice)]


def test_a_plugin_and_what_it_reads_are_inputs(wrapper):
    plugin = """#include <stdio.h>
    int plugin_is_GPL_compatible;
    int plugin_init(void) { return fprintf(stderr, "%s %c", WORD, fgetc(fopen("data", "r"))) < 0; }"""
    wrapper.write({"a.c": "int a;", "plugin.c": plugin})
    for word, data, hit in [
        ("old", "1", False),
        ("old", "2", False),
        ("new", "2", False),
        ("old", "1", True),
    ]:
        wrapper.write({"data": data})
        wrapper.run("gcc", "-shared", "-fPIC", f'-DWORD="{word}"', "plugin.c", "-o", "plugin.so")
        assert wrapper.run("gcc", "-fplugin=./plugin.so", "-c", "a.c") == f"{word} {data}"
        assert wrapper.events("compiled")[-1]["hit"] == hit


def test_a_profile_is_an_input_of_the_object_that_it_lies_beside(wrapper):
    wrapper.write({"a.c": "int main(int n) { return n > 1; }", "other/0": ""})
    wrapper.run("gcc", "-O2", "-fprofile-generate", "-c", "a.c")
    wrapper.run("gcc", "-fprofile-generate", "a.o")
    flags = ["gcc", "-O2", "-fprofile-use", "-c", "a.c", "-o"]
    assert [wrapper.compile(*flags, "a.o") for _ in range(2)] == ["miss", "hit"]
    subprocess.run([wrapper.project / "a.out"], check=True)
    assert [wrapper.compile(*flags, each) for each in ("a.o", "a.o", "other/a.o")] == ["miss", "hit", "miss"]


UNSEEN = "it runs a program that cannot be observed, such as a static one"
STATIC = "#include <unistd.h>\nint main(int n, char** v) { return execvp(v[1], v + 1); }"


@pytest.mark.parametrize(
    ("script", "verdict"),
    [
        ('exec "$@"', "miss"),
        ('exec ./static "$@"', UNSEEN),
        ('"$@"; ./static /nowhere; true', UNSEEN),
        ('env -i PATH="$PATH" "$@"', UNSEEN),
        ('echo "$1" > log; exec "$@"', "it also writes log"),
        ('(cd /); exec "$@"', "it changes its working folder"),
    ],
)
def test_only_a_compile_whose_every_step_was_seen_is_cached(wrapper, script, verdict):
    wrapper.write({"a.c": "int a;", "static.c": STATIC, "step": f"#!/bin/sh\n{script}\n"})
    (wrapper.project / "step").chmod(0o755)
    if "static" in script:
        wrapper.run("gcc", "-static", "static.c", "-o", "static")
    results = [wrapper.compile("gcc", "-wrapper", "./step", "-c", "a.c") for _ in range(2)]
    assert results == (["miss", "hit"] if verdict == "miss" else [verdict] * 2)


def test_a_script_may_read_any_variable(wrapper):
    wrapper.write({"a.c": "int a;", "tools/as": '#!/bin/sh\nexec as --defsym "$NAME=1" "$@"\n'})
    (wrapper.project / "tools/as").chmod(0o755)
    for name, result in [("first", "miss"), ("second", "miss"), ("first", "hit")]:
        wrapper.env["NAME"] = name
        assert wrapper.compile("gcc", "-Btools/", "-c", "a.c") == result and name.encode() in wrapper.read(
            "a.o"
        )


@pytest.mark.parametrize("stream", ["/dev/stdin", "/proc/self/fd/0"])
def test_a_header_from_the_callers_input_is_not_cached(wrapper, stream):
    wrapper.write({"a.c": USE, "w.h": OLD})
    with open(wrapper.project / "w.h") as header:
        assert wrapper.start("gcc", "-include", stream, "-c", "a.c", stdin=header).wait() == 0
    assert wrapper.events("compiled")[-1]["uncached"] == f"it reads {stream}" and b"old word" in wrapper.read(
        "a.o"
    )


def test_a_file_that_expands_its_own_time_is_not_cached(wrapper):
    wrapper.write({"a.c": "const char* changed = __TIMESTAMP__;"})
    assert wrapper.compile("gcc", "-c", "a.c") == "it uses the clock or a file's time"


def test_the_date_counts_only_for_a_file_that_expands_it(wrapper):
    wrapper.write({"a.c": "const char* built = __DATE__;", "b.c": "int b; // not __DATE__"})
    assert [wrapper.compile("gcc", "-c", name) for name in ("a.c", "b.c", "a.c")] == ["miss", "miss", "hit"]
    wrapper.env["SOURCE_DATE_EPOCH"] = "1800000000"
    assert [wrapper.compile("gcc", "-c", name) for name in ("a.c", "b.c")] == ["miss", "hit"]
    assert b"Jan 15 2027" in wrapper.read("a.o")


def test_the_working_folder_counts_only_with_debug_data(wrapper):
    wrapper.write({"one/a.c": "int a;", "two/a.c": "int a;"})
    for flags, second in [("-g -g0", "hit"), ("-g", "miss"), ("-gz -g -g0 -g", "miss"), ("-flto", "miss")]:
        results = [wrapper.compile("gcc", *flags.split(), "-c", "a.c", cwd=cwd) for cwd in ("one", "two")]
        assert results == ["miss", second], flags


def test_a_projects_precompiled_header_is_cached_and_is_an_input(wrapper):
    def build():
        header = wrapper.compile("g++", "-I.", "-x", "c++-header", "w.h", "-o", "w.h.gch")
        return header, wrapper.compile("g++", "-c", "a.cpp")

    wrapper.write({"a.cpp": QUOTED, "w.h": '#include "inner.h"\n', "inner.h": OLD})
    assert [build(), build()] == [("miss", "miss"), ("hit", "hit")]
    wrapper.write({"inner.h": NEW})
    assert wrapper.compile("g++", "-c", "a.cpp") == "hit" and b"old word" in wrapper.read("a.o")
    assert build() == ("miss", "miss") and b"new word" in wrapper.read("a.o")


def test_headers_behind_precompile_are_inputs(wrapper):
    wrapper.configure(precompile=["w.h"])
    wrapper.write({"a.cpp": ANGLED, "b.cpp": ANGLED, "two/w.h": OLD})
    flags = ["g++", "-Ione", "-Itwo", "-c"]
    assert [wrapper.compile(*flags, name) for name in ("a.cpp", "b.cpp", "b.cpp")] == ["miss", "miss", "hit"]
    assert len(list(wrapper.state.glob("precompiled/*.gch"))) == 1
    next(wrapper.state.glob("precompiled/*.gch")).unlink()
    wrapper.write({"c.cpp": ANGLED})
    assert [wrapper.compile(*flags, "c.cpp") for _ in range(2)] == ["miss", "hit"]
    assert [event["precompiled"] for event in wrapper.events("compiled")] == ["ready"] * 3 + ["pending"] * 2
    later = Wrapper(wrapper.project.parent, "later", precompile=["w.h"])
    later.write({"one/w.h": NEW})
    assert later.compile(*flags, "b.cpp") == "miss" and b"new word" in later.read("b.o")


def test_only_files_that_include_the_headers_get_them_precompiled(wrapper):
    wrapper.configure(precompile=["w.h"])
    wrapper.write({"inc/w.h": "#pragma once\n" + OLD, "inc/own.h": '#include "../inc/w.h"\n'})
    sources = {"first": ANGLED, "direct": ANGLED, "indirect": ANGLED.replace("w.h", "own.h")}
    sources |= {"without": "int a;\n", "disabled": "#if 0\n#include <w.h>\n#endif\n"}
    for name, text in sources.items():
        wrapper.write({f"{name}.cpp": text})
        wrapper.compile("g++", "-Iinc", "-c", f"{name}.cpp")
    assert [event["precompiled"] for event in wrapper.events("compiled")] == ["ready"] * 3 + [""] * 2


@pytest.mark.parametrize(("flag", "other_output"), [("--coverage", "a.gcno"), ("-gsplit-dwarf", "a.dwo")])
def test_what_the_cache_cannot_follow_is_compiled_every_time(wrapper, flag, other_output):
    wrapper.write({"a.c": "int a;"})
    for _ in range(2):
        assert wrapper.compile("gcc", "-g", flag, "-c", "a.c") == f"it is compiled with {flag}"
        wrapper.write({other_output: None})


@pytest.mark.parametrize(
    ("folder", "verdicts"),
    [("store/part", ["miss", "hit"]), ("store-like", ["site/w.h changed during the compile"] * 2)],
)
def test_a_new_link_to_a_header_counts_as_a_change_except_in_a_part(wrapper, folder, verdicts):
    link = f"sleep 0.05; ln {folder}/w.h other.h; rm other.h"
    wrapper.write({"a.c": '#include "site/w.h"\n' + USE, f"{folder}/w.h": OLD})
    wrapper.write({"gcc": f'#!/bin/sh\n{link}\nexec gcc "$@"\n'})
    (wrapper.project / "gcc").chmod(0o755)
    (wrapper.project / "site").symlink_to(folder)
    programs = {**wrapper.config["programs"], "gcc": str(wrapper.project / "gcc")}
    wrapper.configure(programs=programs, stores=[f"{wrapper.project.resolve()}/store/"])
    assert [wrapper.compile("gcc", "-c", "a.c") for _ in range(2)] == verdicts


def test_a_hit_repeats_warnings_and_the_dependency_file_and_an_error_is_never_cached(wrapper):
    wrapper.write({"a.c": '#include "a b.h"\n', "a b.h": "#warning careful\n"})
    for name in ("one", "two"):
        assert "careful" in wrapper.run("gcc", "-MMD", "-MP", f"-MF{name}.d", "-c", "a.c", f"-o{name}.o")
        listing = wrapper.read(f"{name}.d").decode()
        assert listing.startswith(f"{name}.o: a.c") and "a\\ b.h:\n" in listing
    assert [event["hit"] for event in wrapper.events("compiled")] == [False, True]
    wrapper.write({"a b.h": "#error broken\n"})
    assert all("broken" in wrapper.run("gcc", "-c", "a.c", code=1) for _ in range(2))


def test_no_cache_reads_nothing_but_still_writes(wrapper, tmp_path):
    wrapper.write({"a.c": "int a;"})
    with object_store() as store:
        wrapper.config["ccache_env"]["CCACHE_REMOTE_STORAGE"] = store.url
        wrapper.configure(no_cache=True)
        assert [wrapper.compile("gcc", "-c", "a.c") for _ in range(2)] == ["miss", "miss"]
        assert store.objects and store.reads == []
        wrapper.config["ccache_env"]["CCACHE_DIR"] = str(tmp_path / "another runner")
        wrapper.configure(no_cache=False)
        assert wrapper.compile("gcc", "-c", "a.c") == "hit" and store.reads


KERNEL = """
#if defined(__CUDA_ARCH__) && __has_include(<device.h>)
#include <device.h>
#else
#define VALUE 1
#endif
__global__ void fill(int* x) { *x = VALUE + FLAVOUR; }
asm(".incbin \\"w.bin\\"");
"""


def test_nvcc_follows_variables_options_files_every_pass_and_the_assembler(wrapper):
    def build(output="one/k.o"):
        flags = ["-Xptxas", "-v", "-arch=sm_90", "--options-file", "flags.rsp"]
        return wrapper.compile("nvcc", *flags, "-c", "k.cu", "-o", output), wrapper.read(output)

    wrapper.write({"k.cu": KERNEL, "w.bin": "old word", "flags.rsp": '-I"x"', "one/0": "", "two/0": ""})
    wrapper.env["NVCC_APPEND_FLAGS"] = "-DFLAVOUR=1"
    result, first = build()
    assert result == "miss" and build("two/k.o") == ("hit", first)
    wrapper.configure(no_cache=True)
    assert build("two/k.o") == ("miss", first)
    wrapper.configure(no_cache=False)

    objects = {first}
    for files, env in [
        ({"x/device.h": "#define VALUE 20"}, {}),
        ({"w.bin": "new word"}, {}),
        ({"flags.rsp": "-Iy"}, {}),
        ({}, {"NVCC_APPEND_FLAGS": "--threads 8 -DFLAVOUR=$BY_SHELL", "BY_SHELL": "300"}),
        ({}, {"BY_SHELL": "400"}),
    ]:
        wrapper.write(files)
        wrapper.env |= env
        result, made = build()
        assert result == "miss" and made not in objects, (files, env)
        objects.add(made)
