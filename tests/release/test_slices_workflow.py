"""The generated workflow of a sliced core and extension, played with real builds."""

import json
import subprocess

import pytest
from support import tebuild
from support.actions_runner import INSTALL, on_hosted_runner
from support.engines import HOST
from support.github_server import GitHub
from support.projects import tiny_project, write_files

CORE_SETUP = """
import glob, subprocess
from setuptools import Distribution, setup

class Binary(Distribution):
    def has_ext_modules(self):
        return True

for source in glob.glob("*.c"):
    subprocess.run(["gcc", "-fPIC", "-c", source], check=True)
subprocess.run(["gcc", "-shared", *sorted(glob.glob("*.o")), "-o", "tiny_core/libcore.so"], check=True)
setup(name="tiny_core", version="1.0", packages=["tiny_core"], package_data={"": ["*.so"]}, distclass=Binary)
"""


def functions(folder):
    return {f"{folder}/{name}.c": f"int {folder}_{name}(void) {{ return 1; }}\n" for name in "abcd"}


def write_sliced_release(folder, pythons, prelude):
    tiny_project(folder / "ext", prelude=prelude).unlink()
    release = {
        "project": {"name": "tiny"},
        "matrix": {"python": pythons, "cuda": ["13.0"], "arch": [HOST]},
        "wheels": {
            "core": {
                "directory": "core",
                "package": "tiny_core",
                "slices": 2,
                "test": {"imports": ["tiny_core"]},
            },
            "ext": {"directory": "ext", "slices": 2, "test": {"imports": ["tiny"]}},
        },
    }
    files = {
        **functions("core"),
        **functions("ext"),
        "core/setup.py": CORE_SETUP,
        "core/tiny_core/__init__.py": "",
    }
    write_files(folder, {**files, "tebuild.yaml": json.dumps(release)})
    subprocess.run(["git", "init", "-q", folder], check=True)


@pytest.fixture
def runner_for(hosted, tmp_path):
    def make(pythons, prelude=""):
        project = tmp_path / "project"
        write_sliced_release(project, pythons, prelude)
        tebuild("workflow", INSTALL, cwd=project)
        runner = on_hosted_runner(hosted, project, github, {"SOURCE_DATE_EPOCH": "1700000000"})
        runner.caches = {}
        return runner

    with GitHub() as github:
        yield make


def manifests(runner):
    files = [file for folder in runner.artifacts.values() for file in folder.glob("*/manifest.json")]
    return {file.parent.name: json.loads(file.read_text()) for file in files}


def objects_in_slices(runner):
    folders = [folder for name, folder in runner.artifacts.items() if name.startswith("slice-")]
    return sum(len(list(folder.glob("ccache/inputs/*/*"))) for folder in folders)


def test_slices_of_a_core_and_of_two_pythons_and_then_a_warm_run(runner_for, podman, tmp_path):
    runner = runner_for(["3.12", "3.13"])
    jobs = runner.play("workflow_dispatch")
    assert jobs.pop("late-slices-ext") == jobs.pop("publish") == "skipped", runner.log
    assert {run.result for run in runner.runs} == {"success"}, runner.log
    built = manifests(runner)
    assert [each["usage"]["cache_misses"] for each in built.values()] == ["0", "0", "0"]
    # Only module.c includes Python.h.
    assert objects_in_slices(runner) == 4 + 5 + 2
    assert [run.job for run in runner.runs if "list the files" in run.log] == ["list-core", "list-ext"]

    options = ["--cache", tmp_path / "own", "--out", tmp_path / "out"]
    unsliced = podman.wheel(
        runner.checkout / "tebuild.yaml", *options, env={"SOURCE_DATE_EPOCH": "1700000000"}
    )
    assert {name: each["manifest"]["sha256"] for name, each in unsliced.items()} == {
        name: each["sha256"] for name, each in built.items()
    }

    write_files(runner.checkout, {"core/a.c": "int core_a(void) { return 2; }\n"})
    for name in [
        name for name in runner.workflow["jobs"] if name.endswith("-ext") or name in ("costs", "publish")
    ]:
        del runner.workflow["jobs"][name]
    jobs = runner.play("workflow_dispatch", run_id=2)
    assert jobs.pop("list-core") == "skipped" and set(jobs.values()) == {"success"}, runner.log
    assert "list the files" not in runner.log and objects_in_slices(runner) == 1
    assert [each["usage"]["cache_misses"] for each in manifests(runner).values()] == ["0"]


def test_slices_that_need_the_core_run_again_and_a_failed_slice_fails_nothing(runner_for):
    runner = runner_for(["3.12"], prelude="import tiny_core")
    # The player takes the jobs in turn, and on GitHub these start before the core has been built.
    early = ("plan", "list-ext", "slices-ext")
    runner.workflow["jobs"] = {name: runner.workflow["jobs"][name] for name in early} | runner.workflow[
        "jobs"
    ]
    runner.job_env["slices-core"] = {"TEBUILD_ENGINE": "none"}
    jobs = runner.play("workflow_dispatch")
    assert jobs.pop("publish") == "skipped" and set(jobs.values()) == {"success"}, runner.log
    assert [run.result for run in runner.runs if run.job == "slices-core"] == ["failure", "failure"]
    misses = {each["wheel"]: each["usage"]["cache_misses"] for each in manifests(runner).values()}
    assert misses == {"core": "4", "ext": "0"}
