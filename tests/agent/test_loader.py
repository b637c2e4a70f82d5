"""docker/agent/test/loader.py in front of this machine's real loader."""

import json
import subprocess
import sys

import pytest
from support import ROOT
from support.agent_modules import agent_module
from support.wheels import calls, defines, library

loader = agent_module("test.loader")
CONSTRUCTOR = "#include <cstdlib>\n__attribute__((constructor)) static void start() {{ {} }}"


@pytest.fixture
def load(tmp_path):
    """Loads `own`, which maps a name to (bytes, imports, needed), with `installed` beside it."""

    def run(own, installed=None):
        installed = {name: contents for name, (contents, _, _) in own.items()} | (installed or {})
        for name, contents in installed.items():
            (tmp_path / name).write_bytes(contents)
        libraries = [
            {
                "file": str(tmp_path / name),
                "soname": name,
                "needed": needed,
                "imports": imports,
                "versions": [],
                "parent": "",
            }
            for name, (_, imports, needed) in own.items()
        ]
        request = {
            "imports": [],
            "top_level": [],
            "libraries": libraries,
            "files": [each["file"] for each in libraries],
            "installed": {name: str(tmp_path / name) for name in installed},
            "driver_mark": str(tmp_path / "driver-called"),
        }
        (tmp_path / "request").write_text(json.dumps(request))
        script = ROOT / "docker/agent/test/loader.py"
        subprocess.run([sys.executable, "-BI", script, "request", "result"], cwd=tmp_path, check=True)
        result = json.loads((tmp_path / "result").read_text().replace(f"{tmp_path}/", ""))
        return {each["file"]: each for each in result["loads"]}

    return run


def test_every_missing_symbol_is_listed_though_the_loader_names_one(load):
    report = load({"liba.so": (library(calls("first", "second")), ["first", "second", "malloc"], [])})[
        "liba.so"
    ]
    assert report["loaded"] and "undefined symbol" in report["message"]
    assert report["unbound"] == ["first", "second"]


def test_an_installed_library_is_loaded_by_hand_and_an_absent_one_is_named(load):
    own = {
        f"lib{name}_user.so": (library(needs=(f"lib{name}.so",)), [], [f"lib{name}.so"])
        for name in ("here", "gone")
    }
    reports = load(own, {"libhere.so": library(soname="libhere.so")})
    assert reports["libhere_user.so"]["preloaded"] == ["libhere.so"]
    assert reports["libhere_user.so"]["needed"] == {"libhere.so": "libhere.so"}
    assert not reports["libgone_user.so"]["loaded"]
    assert reports["libgone_user.so"]["message"].startswith("libgone.so: cannot open")


def test_a_symbol_is_taken_from_the_library_that_has_it_whatever_the_names_suggest(load):
    installed = {
        "libcuda.so.1": library(calls("cudaMalloc")),
        "libcudart.so.13": library(defines("cudaMalloc")),
    }
    report = load({"liba.so": (library(calls("cudaMalloc", "puts")), ["cudaMalloc"], [])}, installed)[
        "liba.so"
    ]
    assert (report["message"], report["preloaded"]) == ("", ["libcudart.so.13"])
    assert report["defined_in"] == {"cudaMalloc": ["libcudart.so.13"]}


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
    reports = load({name: (library(CONSTRUCTOR.format(body)), [], []) for name, body in bodies.items()})
    assert [reports[name]["crash"] for name in bodies] == ["SIGABRT", "exit status 3", ""]


def test_alternatives_that_clash_each_load_alone(load):
    clashing = library(CONSTRUCTOR.format('if (getenv("KIND")) abort(); setenv("KIND", "1", 1);'))
    reports = load({"libcpu.so": (clashing, [], []), "libgpu.so": (clashing, [], [])})
    assert [each["loaded"] for each in reports.values()] == [True, True]
