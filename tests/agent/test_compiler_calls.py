"""The wrapper's reading of command lines and its memory of files, with no compiler."""

import os
from pathlib import Path
from unittest import mock

import pytest
from agent.compiler import depfile, gpu_targets, memo
from agent.compiler.cacheable import why_uncacheable
from agent.compiler.call import Call, split_words
from support.projects import write_files


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def call_of(command, **env):
    name, *words = command.split()
    return Call(name, words, env)


def test_a_response_file_is_split_as_its_compiler_splits_it():
    text = r'''-DA="a b" c\ d "e\"f" 'g h' ""'''
    assert split_words(text, nvcc=False) == ["-DA=a b", "c d", 'e"f', "g h", ""]
    assert split_words(text, nvcc=True) == ["-DA=a b", "c d", 'e"f', "'g", "h'", ""]


def test_a_response_file_or_variable_is_passed_on_until_one_of_its_options_goes():
    write_files(".", {"outer": "-DA -optf inner", "inner": "-t 4"})
    call = call_of("nvcc -optf outer -c k.cu", NVCC_PREPEND_FLAGS="-G -DB")
    assert call.values("-D") == ["B", "A"] and call.words() == ["-optf", "outer", "-c", "k.cu"]
    call.remove("-t")
    assert call.words() == ["-DA", "-c", "k.cu"] and call.env
    call.remove("-G")
    assert call.words() == ["-DB", "-DA", "-c", "k.cu"] and not call.env


def test_a_response_file_that_names_itself_or_is_absent_is_left_to_the_compiler():
    write_files(".", {"loop": "@loop"})
    assert call_of("gcc @loop @absent").words() == ["@loop", "@absent"]


@pytest.mark.parametrize(
    ("command", "output"),
    [
        ("gcc -c src/a.b.c", "a.b.o"),
        ("gcc --compile a.c -ofirst --output=last", "last"),
        ("g++ src/a.hpp", "src/a.hpp.gch"),
        ("g++ -x none a.hpp", "a.hpp.gch"),
        ("gcc -x c -c text", "text.o"),
        ("nvcc --device-c k.cu", "k.o"),
        ("nvcc -c k.cu -diag-suppress 20012,186 -std c++17", "k.o"),
        ("nvcc --default-stream per-thread --maxrregcount 64 -Werror all-warnings -c k.cu", "k.o"),
        ("nvcc -x cu -Ofc max --use_fast_math text -c", "text.o"),
        ("nvcc -c k.cu --use_fast_math other.cu", None),
        ("gcc -x assembler -c text", None),
        ("gcc -c a.c b.c", None),
        ("gcc -c -MM a.c", None),
        ("gcc a.c", None),
        ("nvcc -c -ptx k.cu", None),
    ],
)
def test_which_calls_compile_one_file_and_what_they_write(command, output):
    write_files(".", {"text": ""})
    call = call_of(command)
    assert (call.output() if call.compiles_one_file() else None) == output


@pytest.mark.parametrize(
    ("command", "env", "reason"),
    [
        ("gcc -c a.c", {}, ""),
        ("gcc -c a.c -o /dev/null", {}, "its output is /dev/null"),
        ("gcc -c a.c -o -", {}, "its output is -"),
        ("gcc -c a.c -o link.o", {}, "its output is link.o"),
        ("gcc -c a.c -o absent/a.o", {}, "its output is absent/a.o"),
        ("gcc -c a.c", {"DEPENDENCIES_OUTPUT": "a.d"}, "DEPENDENCIES_OUTPUT is set"),
        ("gcc -c a.c -MD -MF /dev/stdout", {}, "its dependencies go to /dev/stdout"),
        ("/usr/bin/clang a.h -o a.pch", {}, "clang's precompiled headers hold the times of their files"),
        ("nvcc -c k.cu -Xcompiler -O2,-fstack-usage", {}, "it is compiled with -fstack-usage"),
    ],
)
def test_a_call_that_is_not_cached_says_why(command, env, reason):
    write_files(".", {"real.o": ""})
    os.symlink("real.o", "link.o")
    assert why_uncacheable(call_of(command, **env)) == reason


@pytest.mark.parametrize(
    ("options", "added"),
    [
        ("-gencode=arch=compute_90,code=sm_90", ["-gencode=arch=compute_90,code=compute_90"]),
        ("-gencode=arch=compute_90,code=compute_90", []),
        ("-arch=sm_80", []),
        ("-arch=sm_90 -dlto", []),
    ],
)
def test_a_call_with_its_own_gpu_targets_gets_ptx_only_for_those(options, added):
    call = call_of(f"nvcc -c k.cu {options}")
    before = call.words()
    gpu_targets.apply(call, ["80", "90"], ["90"], force_gencode=False)
    assert call.words() == before + added


def test_a_dependency_file_escapes_names_and_leaves_response_files_out():
    write_files(".", {"flags": "-MP"})
    files = ["flags", "a.c", "./a b.h", "a b.h", "#$.h", os.fsdecode(b"caf\xe9.h")]
    depfile.write_if_asked(call_of("gcc -MD @flags -c a.c -o b.o"), files)
    headers = [rb"a\ b.h", rb"\#$$.h", b"caf\xe9.h"]
    rules = (
        b"b.o: " + b" \\\n ".join([b"a.c", *headers]) + b"\n" + b"".join(each + b":\n" for each in headers)
    )
    assert Path("b.d").read_bytes() == rules


@pytest.mark.parametrize(("settled_seconds", "reads"), [(-1, 2), (60, 3)])
def test_another_worker_reuses_the_digest_of_a_settled_file(tmp_path, monkeypatch, settled_seconds, reads):
    monkeypatch.setattr(memo, "SETTLED_SECONDS", settled_seconds)
    monkeypatch.setattr(memo, "hash_file", mock.Mock(wraps=memo.hash_file))
    digests = []
    for text in ("a", None, "bb"):
        if text:
            write_files(".", {"a.h": text})
        digests.append(memo.Digests(str(tmp_path / "memo")).of("a.h", os.stat("a.h")))
    assert digests[0] == digests[1] != digests[2] and memo.hash_file.call_count == reads
