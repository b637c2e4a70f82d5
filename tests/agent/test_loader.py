"""The probe's loader in front of this machine's real one."""

import pytest
from support.agent_modules import agent_module
from support.first_use import examine
from support.wheels import calls, compiled, defines, library, linked_library

loader = agent_module("test.probe.loader")
CONSTRUCTOR = "#include <cstdlib>\n__attribute__((constructor)) static void start() {{ {} }}"


@pytest.fixture
def load(tmp_path):
    """Loads a wheel's libraries, with those of `installed` in another package."""

    def run(own, installed=None):
        result = examine(tmp_path, own, beside={"other": installed or {}})
        return {each["path"]: each for each in result["loads"]}

    return run


def names(libraries):
    return [each["soname"] for each in libraries]


def test_every_missing_symbol_is_listed_though_the_loader_names_one(load):
    report = load({"liba.so": library(calls("first", "second", "sched_yield"))})["liba.so"]
    assert report["loaded"] and "undefined symbol" in report["message"]
    assert sorted(report["unbound"]) == ["first", "second"]


def test_an_installed_library_is_loaded_by_hand_and_an_absent_one_is_named(load):
    own = {f"lib{name}_user.so": library(needs=(f"lib{name}.so",)) for name in ("here", "gone")}
    reports = load(own, {"libhere.so": library(soname="libhere.so")})
    here, gone = reports["libhere_user.so"], reports["libgone_user.so"]
    assert (names(here["preloaded"]), here["needed"][0]["package"], here["absent"]) == (
        ["libhere.so"],
        "other",
        [],
    )
    assert (gone["absent"], gone["preloaded"]) == (["libgone.so"], [])


def test_an_absent_library_hides_neither_another_nor_a_missing_symbol(load, tmp_path):
    (tmp_path / "versions").write_text("GONE_1 { global: *; };")
    options = ["-shared", "-fPIC", f"-Wl,--version-script={tmp_path}/versions", "-Wl,-soname,libgone.so"]
    gone = ("libgone.so", compiled(defines("gone_call") + "int gone_data;", *options))
    code = calls("gone_call", "forgotten") + "extern int gone_data; int* address = &gone_data;"
    also = ("libalso.so", library(soname="libalso.so"))
    report = load({"liba.so": linked_library(code, gone, also, flags=("-Wl,-z,now",))})["liba.so"]
    assert (report["absent"], report["message"], report["crash"]) == (["libgone.so", "libalso.so"], "", "")
    assert sorted(report["unbound"]) == ["forgotten", "gone_call", "gone_data"]


def test_the_missing_symbols_are_known_though_a_constructor_calls_a_stand_in(load):
    code = calls("gone_call", "forgotten") + "\n" + CONSTRUCTOR.format("gone_call();")
    report = load({"liba.so": library(code, needs=("libgone.so",))})["liba.so"]
    assert (report["absent"], report["crash"]) == (["libgone.so"], "SIGSEGV")
    assert sorted(report["unbound"]) == ["forgotten", "gone_call"]


def test_a_library_that_another_loads_shares_only_the_absence_that_concerns_it(load):
    beside = ("-Wl,-rpath,$ORIGIN",)
    own = {
        "libplain.so": library(soname="libplain.so"),
        "libinner.so": library(soname="libinner.so", needs=("libgone.so",)),
        "libouter.so": library("", *beside, needs=("libplain.so", "libinner.so")),
    }
    assert {name: report["absent"] for name, report in load(own).items()} == {
        "libplain.so": [],
        "libinner.so": ["libgone.so"],
        "libouter.so": ["libgone.so"],
    }


def test_a_symbol_is_taken_from_the_library_that_has_it_whatever_the_names_suggest(load):
    installed = {
        "libcuda.so.1": library(calls("cudaMalloc")),
        "libcudart.so.13": library(defines("cudaMalloc")),
    }
    report = load({"liba.so": library(calls("cudaMalloc"))}, installed)["liba.so"]
    assert (report["message"], names(report["preloaded"])) == ("", ["libcudart.so.13"])
    assert names(report["defined_in"]["cudaMalloc"]) == ["libcudart.so.13"]


def test_exports_reads_only_whole_defined_names_and_survives_other_files(tmp_path):
    whole = library(defines("long_name") + calls("imported"))
    for name, contents in {
        "whole": whole,
        "cut": whole[:200],
        "text": b"INPUT(-lc)" * 20,
        "empty": b"",
    }.items():
        (tmp_path / name).write_bytes(contents)
        assert loader.exports(str(tmp_path / name), "long_name") == (name == "whole")
    assert not any(loader.exports(str(tmp_path / "whole"), name) for name in ("name", "long", "imported"))
    assert not loader.exports(str(tmp_path / "absent"), "long_name")


def test_a_library_that_ends_the_process_does_not_stop_the_others(load):
    bodies = {"libaborts.so": "abort();", "libexits.so": "_Exit(3);", "libsound.so": ""}
    reports = load({name: library(CONSTRUCTOR.format(body)) for name, body in bodies.items()})
    assert [reports[name]["crash"] for name in bodies] == ["SIGABRT", "exit status 3", ""]


def test_alternatives_that_clash_each_load_alone(load):
    clashing = library(CONSTRUCTOR.format('if (getenv("KIND")) abort(); setenv("KIND", "1", 1);'))
    reports = load({"libcpu.so": clashing, "libgpu.so": clashing})
    assert [each["loaded"] for each in reports.values()] == [True, True]
