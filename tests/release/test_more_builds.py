"""The builds of our own code that are too long for CI."""

import shutil
import subprocess
from pathlib import Path

from support import ROOT, engines
from support.emulation import registered_qemu
from support.engines import FOREIGN, HOST
from support.projects import checks_of, only
from support.real_projects import EXAMPLE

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


def test_the_unit_tests_pass_on_the_other_arch():
    subprocess.run([ROOT / "scripts/test-cross", FOREIGN], check=True)
