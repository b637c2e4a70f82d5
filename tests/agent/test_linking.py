"""What the compiler links into a project, and what the linker's wrapper notes of it."""

import json
import os
import re
import shutil
import subprocess

import pytest
from agent.build import libstdcxx, linker, linking
from agent.protocol import output_of
from agent.tasks.build import BuildRequest
from support.agent_container import record
from support.projects import write_files

# std::cout is from GLIBCXX_3.4, and the function that throws is from 3.4.29.
PROGRAM = """
#include <iostream>
int main() {
  try { std::__throw_bad_array_new_length(); } catch (const std::exception&) { std::cout << "caught"; }
}
"""


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (
            "/gcc/crti.o a.o b.o -ltorch -lstdc++ /gcc/crtendS.o",
            "/gcc/crti.o a.o b.o FIRST -ltorch -lstdc++ /gcc/crtendS.o",
        ),
        ("a.o -lc", None),
        ("-static a.o -lstdc++", None),
        ("a.o -Bstatic -lstdc++ -Bdynamic", None),
        ("/gcc/Scrt1.o liba.a -lstdc++", None),
    ],
)
def test_a_shared_libstdcxx_goes_right_after_the_projects_objects(given, expected):
    expected = (expected or given).replace("FIRST", " ".join(linker.LIBSTDCXX))
    assert linker.with_libstdcxx_first(given.split()) == expected.split()


def test_versions_compare_as_numbers_within_their_family():
    read = libstdcxx.family_and_numbers
    assert read("GLIBCXX_3.4") < read("GLIBCXX_3.4.9") < read("GLIBCXX_3.4.21")
    assert [read(each)[0] for each in ("CXXABI_TM_1", "CXXABI_FLOAT128")] == ["CXXABI_TM", "CXXABI_FLOAT128"]


def test_old_symbols_stay_shared_and_new_ones_are_linked_in_and_noted(container):
    request = record(BuildRequest, compiler="a part", libstdcxx_versions=["GLIBCXX_3.4.24", "CXXABI_1.3.11"])
    options = linking.set_up(request, shutil.which)
    write_files(container, {"a.cpp": PROGRAM})
    subprocess.run(["g++", *options, "a.cpp", "-o", "a program"], cwd=container, check=True)
    assert output_of(container / "a program") == "caught"
    symbols = output_of("readelf", "--wide", "--dyn-syms", container / "a program")
    assert "_ZSt4cout@GLIBCXX_3.4 " in symbols
    assert all(int(each) <= 24 for each in re.findall(r"GLIBCXX_3\.4\.(\d+)", symbols))
    output, archives = json.loads(linking.LINK_LOG.read_text())
    assert output == "a program" and str(linking.compiler_file(shutil.which, "libstdc++.a")) in archives


def test_the_libraries_part_is_searched_and_only_archives_that_were_used_are_noted(container):
    write_files(container, {"lib/a.c": "int a;", "main.c": "extern int a;\nint main() { return a; }"})
    subprocess.run(
        "gcc -c a.c && ar rc liba.a a.o && cp liba.a libunused.a",
        shell=True,
        cwd=container / "lib",
        check=True,
    )
    request = record(BuildRequest, logs_links=True, libraries=str(container))
    link = ["gcc", *linking.set_up(request, shutil.which), "main.c"]
    assert subprocess.run(link, cwd=container).returncode == 1 and not linking.LINK_LOG.exists()
    subprocess.run([*link, "-la", "-lunused"], cwd=container, check=True)
    assert json.loads(linking.LINK_LOG.read_text()) == ["a.out", [f"{container}/lib/liba.a"]]


def test_a_row_without_a_compiler_runs_no_tool(container):
    assert linking.set_up(record(BuildRequest), lambda name: f"/absent/{name}") == [f"-B{linking.FOLDER}/"]


def test_the_projects_own_search_paths_come_before_the_libraries_part(container):
    os.environ["CPATH"] = "own"
    linking.announce_libraries("/part")
    assert (os.environ["CPATH"], os.environ["CMAKE_PREFIX_PATH"]) == ("own:/part/include", "/part")
