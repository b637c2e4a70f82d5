"""Wheels that one job builds and another tests, and what users then get. A library stands in for the driver."""

import json
import sys

import pytest
from support import TEBUILD, tebuild
from support.actions_runner import INSTALL, WORKFLOW, Runner, lint
from support.engines import FOREIGN
from support.github_server import GitHub
from support.gpu_project import gpu_project
from support.projects import checks_of, commit_all, only, snapshot, tiny_project
from support.stand_in_driver import NO_DEVICE, stand_in_driver
from support.static_site import serve_folder

TAG = "v1.0"
ANSWER = ["python", "-c", "import tiny; assert tiny.answer() == 42"]


def results_of(result):
    return {target["id"]: target for target in json.loads(result.stdout)["targets"]}


def test_a_runner_without_a_gpu_stops_the_release_and_its_rerun_completes_it(podman, tmp_path):
    project = tmp_path / "project"
    gpu_project(project, {"runners": [{"value": ["self-hosted", "h100"]}], "gpu_command": ANSWER})
    tebuild("workflow", INSTALL, cwd=project)
    commit_all(project)
    lint(project)
    with GitHub() as github:
        github.add_release(TAG)
        runner = Runner(project / WORKFLOW, project, tmp_path, github, TEBUILD.parent, podman.env)
        own_cache = {"TEBUILD_CACHE": str(tmp_path / "gpu-cache")}
        runner.job_env["test-ext"] = own_cache | stand_in_driver(tmp_path, init=NO_DEVICE)
        jobs = runner.play("release", event={"release": {"tag_name": TAG}})
        assert [jobs[name] for name in ("build-ext", "test-ext", "publish")] == [
            "success",
            *["failure"] * 2,
        ], runner.log
        assert "no working GPU" in runner.runs[-2].log and "[required-test]" in runner.runs[-1].log
        assert github.names(TAG) == []

        runner.job_env["test-ext"] = own_cache | stand_in_driver(tmp_path)
        assert runner.rerun("test-ext") == {"test-ext": "success", "publish": "failure"}, runner.log
        assert "a library stood in for the driver" in runner.log and github.names(TAG) == []

        runner.job_env["publish"] = stand_in_driver(tmp_path)
        assert runner.rerun("publish") == {"publish": "success"}, runner.log
        assert "| a stand-in for the driver" in (runner.runs[-1].folder / "summary.md").read_text()
        wheels = json.loads(github.asset(TAG, "tebuild-manifest.json").path.read_text())["wheels"]
        (tested,) = [wheel for wheel in wheels if wheel.get("tests")]
        assert tested["tests"][0]["sha256"] == tested["sha256"]

        env = github.env | stand_in_driver(tmp_path)
        today = results_of(podman.tebuild("test", "--release=latest", "--json", cwd=project, env=env))
        assert {each["manifest"]["sha256"] for each in today.values()} == {each["sha256"] for each in wheels}
        assert {each["result"] for each in today.values()} == {"tested"}


@pytest.fixture(scope="module")
def for_this_python(podman, tmp_path_factory):
    """A built project whose row has the Python that runs the tests."""
    folder = tmp_path_factory.mktemp("here")
    python = "{}.{}".format(*sys.version_info)
    podman.wheel(gpu_project(folder, {"command": ANSWER, "gpu_command": ANSWER}, python), cwd=folder)
    return folder


def test_here_needs_no_engine_and_changes_no_wheel(for_this_python, tmp_path):
    dist = for_this_python / "dist"
    before = {path: state for path, state in snapshot(dist).items() if path.is_file()}
    env = {
        "TEBUILD_ENGINE": "docker",
        "DOCKER_HOST": f"unix://{tmp_path}/none",
        "TEBUILD_TEST_HERE": "1",
        "TEBUILD_CACHE": tmp_path,
    }
    result = tebuild(
        "test", "--wheel=ext", "--json", cwd=for_this_python, env=env | stand_in_driver(tmp_path)
    )
    assert checks_of(only(results_of(result))) == {
        "smoke-test": "passed",
        "test-command": "passed",
        "gpu-load": "unverified",
        "gpu-test": "unverified",
    }
    other_gpu = env | stand_in_driver(tmp_path, sm=80)
    assert "no code for sm_80" in tebuild("test", cwd=for_this_python, env=other_gpu, code=1).stderr
    assert before.items() <= snapshot(dist).items()


def test_the_wheels_of_an_index(for_this_python, tmp_path):
    tebuild("index", "--out", tmp_path / "site", cwd=for_this_python)
    with serve_folder(tmp_path / "site") as site:
        options = [
            "--here",
            "--index",
            site.url,
            "--dir",
            tmp_path / "results",
            "--cache",
            tmp_path / "cache",
            "--json",
        ]
        results = results_of(tebuild("test", *options, cwd=for_this_python))
    assert [each["result"] for each in results.values()] == ["tested"] * 2
    assert len(list((tmp_path / "results").glob("*/test-*.json"))) == 2


def test_a_cross_built_wheel_is_tested_under_emulation(podman, tmp_path):
    file = tiny_project(
        tmp_path, row={"arch": FOREIGN}, wheel={"test": {"imports": ["tiny"], "command": ANSWER}}
    )
    assert only(podman.wheel(file, "--no-smoke-test", cwd=tmp_path))["manifest"]["method"] == "cross"
    tested = only(results_of(podman.tebuild("test", "--json", cwd=tmp_path)))
    assert checks_of(tested) == {"smoke-test": "passed", "test-command": "passed"}
    assert "under qemu" in tested["manifest"]["checks"][0]["detail"]
