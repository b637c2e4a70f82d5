"""`test.runners` in `validate` and in the workflow, and what it requires of `publish` and `index`."""

import json

import pytest
import yaml
from support import tebuild
from support.actions_runner import INSTALL, WORKFLOW, lint
from support.built_release import ASSETS, build_all, write_project
from support.engines import HOST
from support.github_server import GitHub
from support.projects import commit_all
from support.stand_in_driver import NO_DEVICE, stand_in_driver

TAG, ROW = "v1.2.0", "torch-py3.12-torch2.11.0-cu13.0-x86_64"
X86 = "[{value: [self-hosted, h100], when: {arch: x86_64}}]"
H100 = {"name": "NVIDIA H100", "sm": 90, "driver": "580.65.06 (CUDA 13.0)"}


def with_runners(folder, runners=X86, more=""):
    file = write_project(folder, more=more) / "tebuild.yaml"
    own = f"    package: demo_torch\n    needs: [core, meta]\n    test: {{runners: {runners}}}\n"
    file.write_text(file.read_text().replace("    package: demo_torch\n", own))
    return folder


@pytest.mark.parametrize(
    ("runners", "said"),
    [
        ("[gpu]", "has one arch, but is to test both"),
        ("[{value: gpu-arm64, when: {arch: x86_64}}]", "is aarch64, so it cannot use its GPU"),
    ],
)
def test_validate_refuses_a_runner_of_another_arch(tmp_path, runners, said):
    assert "test-runner" not in tebuild("validate", cwd=with_runners(tmp_path)).stderr
    result = tebuild("validate", cwd=with_runners(tmp_path, runners), code=1)
    assert said in result.stdout + result.stderr


def test_validate_refuses_a_runner_for_a_row_without_gpu_code(tmp_path):
    text = "matrix: {python: 3.12, cuda: cpu, arch: x86_64}\nwheels: {ext: {test: {runners: [gpu]}}}\n"
    (tmp_path / "tebuild.yaml").write_text(text)
    result = tebuild("validate", cwd=tmp_path, code=1)
    assert "has no GPU code to test on gpu" in result.stdout + result.stderr


def test_the_workflow_has_a_job_without_a_write_token_for_each_row_and_runner(tmp_path):
    own_job = (
        "workflow:\n  jobs:\n    slurm: {uses: acme/ci/.github/workflows/a.yml@%s, needs: [torch]}\n"
        % ("a" * 40)
    )
    project = with_runners(tmp_path, X86[:-1] + ", {value: gb200, when: {arch: aarch64}}]", own_job)
    tebuild("workflow", INSTALL, cwd=project)
    commit_all(project)
    lint(project)
    workflow = yaml.safe_load((project / WORKFLOW).read_text())
    jobs = workflow["jobs"]
    assert workflow["permissions"] == {"contents": "read"} and "permissions" not in jobs["test-torch"]
    assert jobs["test-torch"]["needs"] == ["plan", "build-torch", "build-meta"]
    assert jobs["slurm"]["needs"] == ["plan", "build-torch"]
    assert {"test-torch", "slurm"} <= set(jobs["publish"]["needs"]) and "--extra" not in str(jobs["publish"])

    built = "--plan=build-core,build-torch,build-meta"
    rows = json.loads(tebuild("matrix", built + ",test-torch", cwd=project).stdout)["test-torch"]["include"]
    assert [row["runner"] for row in rows] == [["self-hosted", "h100"], ["gb200"]]
    assert set(rows[0]["_tebuild"]["takes"][len("wheel-@(") : -1].split("|")) == {
        ROW,
        "meta",
        "core-cu13-x86_64",
    }
    assert "no job test-torch" in tebuild("matrix", built, cwd=project, code=1).stderr


@pytest.fixture
def release(tmp_path):
    """Built wheels, of which ROW has failed on a runner without a GPU."""
    project = with_runners(tmp_path)
    build_all(project)
    file = project / "tebuild.yaml"
    env = stand_in_driver(tmp_path, init=NO_DEVICE) | {"TEBUILD_CACHE": tmp_path / "cache"}
    python = tmp_path / "bin/python3.12"
    python.parent.mkdir()
    python.write_text("#!/bin/sh\necho 3.12; echo python3.12\n")
    python.chmod(0o755)
    env["PATH"] = f"{python.parent}:/usr/bin:/bin"
    failed = tebuild("test", file, "--here", "--runner=self-hosted,h100", cwd=project, env=env, code=3)
    assert "no working GPU" in failed.stderr
    with GitHub() as github:
        github.add_release(TAG)
        (github.record,) = (project / "dist" / ROW).glob("test-*.json")
        env = github.env | {"GITHUB_STEP_SUMMARY": tmp_path / "summary.md"}
        github.publish = lambda code=0: tebuild("publish", "--tag", TAG, code=code, env=env, cwd=project)
        yield github


def change(record, **values):
    record.write_text(json.dumps(json.loads(record.read_text()) | values))


@pytest.mark.skipif(HOST != "x86_64", reason="the row is for x86_64")
def test_only_a_passed_test_of_this_wheel_on_a_gpu_lets_it_be_published(release, tmp_path):
    def refused(said):
        assert said in release.publish(code=1).stderr and release.writes() == []
        assert said in tebuild("index", "--out=site", cwd=tmp_path, code=1).stderr

    refused("it failed there: this machine has no working GPU")
    change(release.record, passed=True, gpu=H100)
    sound = release.record.read_text()
    for values, said in [
        ({"sha256": "0" * 64}, "of an earlier build"),
        ({"cores": {"core-cu13-x86_64": "0" * 64}}, "another build of core-cu13-x86_64"),
        ({"settings": "other"}, "its `test` has changed"),
        ({"gpu": H100 | {"stand_in": True}}, "a library stood in"),
    ]:
        change(release.record, **values)
        refused(said)
        release.record.write_text(sound)
    release.record.unlink()
    refused("no result is in its folder")

    release.record.write_text(sound)
    release.publish()
    assert release.names(TAG) == ASSETS
    assert "NVIDIA H100 (sm_90) with driver 580.65.06" in (tmp_path / "summary.md").read_text().replace(
        "\\", ""
    )
