"""The builds of our own code that are too long for CI."""

import shutil
import subprocess
import time
from pathlib import Path

import pytest
from support import ROOT, engines
from support.emulation import registered_qemu
from support.engines import FOREIGN, HOST
from support.projects import checks_of, only, tiny_project, write_files
from support.real_projects import EXAMPLE
from support.shipping import libpng_project, members
from support.static_site import serve_folder

NATIVE = ["--only=cuda=13", f"--only=arch={HOST}"]


def assert_all_imported(outcomes):
    assert [checks_of(outcome)["smoke-test"] for outcome in outcomes.values()] == ["passed", "passed"]


def test_the_example_for_cuda_12(podman, tmp_path):
    outcomes = podman.wheel(EXAMPLE, "--only=cuda=12", "--out", tmp_path)
    assert_all_imported(outcomes)
    core, extension = (outcome["manifest"] for outcome in outcomes.values())
    assert core["tools"]["nvcc"].startswith("12.8.") and "+cu12torch2.8.0+cu128" in extension["asset"]


def test_the_example_under_docker(podman, tmp_path):
    with engines.docker_daemon(podman) as daemon:
        assert_all_imported(daemon.engine.wheel(EXAMPLE, *NATIVE, "--out", tmp_path))


def test_the_native_recipe_of_the_other_arch_under_emulation(podman, tmp_path):
    with registered_qemu():
        podman.tebuild("image", "bootstrap", f"--arch={FOREIGN}")
        core = only(
            podman.wheel(
                EXAMPLE,
                "--wheel=core",
                f"--only=arch={FOREIGN}",
                "--only=cuda=13",
                "--method=emulated",
                "--out",
                tmp_path,
            )
        )
    assert core["manifest"]["method"] == "emulated" and checks_of(core)["smoke-test"] == "passed"
    assert Path(core["file"]).name.endswith(f"manylinux_2_28_{FOREIGN}.whl")


def test_the_other_archs_own_tools_bundle_a_library(podman, tmp_path):
    file = libpng_project(tmp_path, {"arch": FOREIGN})
    with registered_qemu():
        podman.tebuild("image", "bootstrap", f"--arch={FOREIGN}")
        outcome = only(podman.wheel(file, "--method=emulated", "--out", tmp_path / "out"))
    assert checks_of(outcome)["smoke-test"] == "passed"
    assert any(".libs/libpng" in name for name in members(outcome["file"]))


def test_two_locked_builds_are_identical(podman, tmp_path):
    first = shutil.copytree(EXAMPLE.parent, tmp_path / "first")
    podman.tebuild("lock", first / EXAMPLE.name, *NATIVE)
    second = shutil.copytree(first, tmp_path / "elsewhere/second", copy_function=shutil.copy)

    def hashes(folder):
        options = ["--locked", "--no-smoke-test", "--out", folder / "dist", "--cache", folder / "cache"]
        outcomes = podman.wheel(
            folder / EXAMPLE.name, *NATIVE, *options, env={"SOURCE_DATE_EPOCH": 1700000000}
        )
        assert {outcome["manifest"]["usage"]["cache_hits"] for outcome in outcomes.values()} <= {
            "0",
            "1",
            "2",
        }
        return [outcome["manifest"]["sha256"] for outcome in outcomes.values()]

    assert hashes(first) == hashes(second)


@pytest.mark.by_name
def test_the_unit_tests_pass_on_the_other_arch():
    subprocess.run([ROOT / "scripts/test-cross", FOREIGN], check=True)


def test_a_requirement_with_only_an_sdist_is_compiled_on_its_own_arch(podman, tmp_path):
    version = f"1.{time.time_ns()}"  # which no earlier run has left in the engine's volumes
    setup = f"from setuptools import *\nsetup(name='only_sdist', version='{version}', ext_modules=[Extension('only_sdist', ['a.c'])])"
    write_files(tmp_path / "sdist" / f"only_sdist-{version}", {"setup.py": setup, "a.c": "int answer = 42;"})
    shutil.make_archive(tmp_path / "index/only-sdist" / f"only_sdist-{version}", "gztar", tmp_path / "sdist")
    prelude = "import ctypes, importlib.util\nassert ctypes.CDLL(importlib.util.find_spec('only_sdist').origin).answer"
    wheel = {"build_requires": [f"only_sdist=={version}"]}
    with serve_folder(tmp_path / "index") as index:

        def build(arch, code):
            file = tiny_project(tmp_path / arch, prelude=prelude, row={"arch": arch}, wheel=wheel)
            env = {"PIP_EXTRA_INDEX_URL": index.url}
            return podman.tebuild("wheel", file, "--out", tmp_path / "out", env=env, code=code).stderr

        refused = build(FOREIGN, 1)
        assert f"only-sdist=={version} has no wheel" in refused and "--remote" in refused
        assert f"compiling only-sdist=={version}" in build(HOST, 0)
