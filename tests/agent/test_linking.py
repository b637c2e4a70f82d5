"""What the compiler links into a project, and what the linker's wrapper notes of it."""

import os
import re
import shutil
import subprocess

import pytest
from agent.build import libstdcxx, linking
from agent.linker import wrapper as linker
from agent.protocol import output_of
from agent.tasks.build import BuildRequest
from support.agent_container import record
from support.linked_project import find_tool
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
    versions = ["GLIBCXX_3.4.24", "CXXABI_1.3.11"]
    request = record(BuildRequest, compiler="a part", libstdcxx_versions=versions, logs_links=True)
    options = linking.set_up(request, find_tool)
    write_files(container, {"a.cpp": PROGRAM})
    subprocess.run(["g++", *options, "a.cpp", "-o", "a program"], cwd=container, check=True)
    assert output_of(container / "a program") == "caught"
    symbols = output_of("readelf", "--wide", "--dyn-syms", container / "a program")
    assert "_ZSt4cout@GLIBCXX_3.4 " in symbols
    assert all(int(each) <= 24 for each in re.findall(r"GLIBCXX_3\.4\.(\d+)", symbols))
    (link,) = linking.link_log().read()
    assert link["output"] == str(container / "a program")
    assert str(linking.compiler_file(shutil.which, "libstdc++.a")) in link["archives"]


def test_the_libraries_part_is_searched_and_only_archives_that_were_used_are_noted(container):
    write_files(container, {"lib/a.c": "int a;", "main.c": "extern int a;\nint main() { return a; }"})
    subprocess.run(
        "gcc -c a.c && ar rc liba.a a.o && cp liba.a libunused.a",
        shell=True,
        cwd=container / "lib",
        check=True,
    )
    request = record(BuildRequest, logs_links=True, libraries=str(container))
    link = ["gcc", *linking.set_up(request, find_tool), "main.c"]
    assert subprocess.run(link, cwd=container).returncode == 1 and not linking.link_log().read()
    subprocess.run([*link, "-la", "-lunused"], cwd=container, check=True)
    assert [link["archives"] for link in linking.link_log().read()] == [[f"{container}/lib/liba.a"]]


@pytest.mark.parametrize("name", ["bfd", "gold", "lld"])
def test_each_linker_is_watched_and_the_projects_own_reports_stay(container, name):
    if not shutil.which(f"ld.{name}"):
        pytest.skip(f"there is no ld.{name}")
    sources = {"a.c": "int a;", "k.c": "int k;", "main.c": "extern int a, k;\nint main() { return a + k; }"}
    write_files(container, {**sources, "words": '-o "the program" "-La (b)" -lk'})
    prepare = "mkdir 'a (b)' && gcc -c a.c && ar rc 'a (b)/liba.a' a.o && gcc -shared k.c -o 'a (b)/libk.so'"
    subprocess.run(prepare, shell=True, cwd=container, check=True)
    gcc = ["gcc", *linking.set_up(record(BuildRequest, logs_links=True), find_tool), f"-fuse-ld={name}"]

    def printed(*options):
        link = [*gcc, "main.c", "@words", "-la", *options]
        return subprocess.check_output(link, cwd=container, text=True)

    assert printed("-Wl,-Map=own.map,--dependency-file=own.d") == ""
    assert all("liba.a" in (container / each).read_text() for each in ("own.map", "own.d"))
    (link,) = linking.link_log().read()
    assert link["output"] == f"{container}/the program"
    assert link["archives"] == [f"{container}/a (b)/liba.a"]
    assert link["needs"]["libk.so"] == f"{container}/a (b)/libk.so"
    assert "libk.so" in printed("-Wl,--trace") and "GNU" in printed("-Wl,--version")


def test_a_row_without_a_compiler_runs_no_tool(container):
    assert linking.set_up(record(BuildRequest), lambda name: f"/absent/{name}") == [f"-B{linking.FOLDER}/"]


def test_the_projects_own_search_paths_come_before_the_libraries_part(container):
    os.environ["CPATH"] = "own"
    linking.announce_libraries("/part")
    assert (os.environ["CPATH"], os.environ["CMAKE_PREFIX_PATH"]) == ("own:/part/include", "/part")
