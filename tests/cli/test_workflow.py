import os
import shlex
import subprocess
import sys

import pytest
import yaml
from support import ROOT, TEBUILD, clean_environment, tebuild
from support.actions_runner import Runner
from support.built_release import ASSETS, write_project
from support.github_server import GitHub

TAG = "v1.2.0"
WORKFLOW = ".github/workflows/wheels.yml"
PROFILES = "profiles:\n  pr: {only: {arch: x86_64}}\n  torch-only: {wheels: [torch]}\n"
MANY_ROWS = "matrix:\n  n: [{}]\nproject: {{name: demo}}\nwheels:\n  torch: {{}}\n"
PUBLISHED = {"event": {"release": {"tag_name": TAG}}}


@pytest.fixture
def project(tmp_path):
    folder = write_project(tmp_path / "project", more=PROFILES)
    subprocess.run(["git", "init", "-q", folder], check=True)
    return folder


@pytest.fixture
def github():
    with GitHub() as server:
        yield server


@pytest.fixture
def runner(project, github, tmp_path):
    """Generates the workflow, and makes a runner whose `tebuild wheel` needs no containers."""
    program = tmp_path / "bin/tebuild"
    program.parent.mkdir()
    program.write_text(
        f'#!/bin/sh\n[ "$1" = wheel ] && exec {shlex.quote(sys.executable)} -m support.built_release "$@"\n'
        f'exec {shlex.quote(str(TEBUILD))} "$@"\n'
    )
    program.chmod(0o755)
    env = {"PYTHONPATH": ROOT / "tests", "PIP_INDEX_URL": program.parent.as_uri(), "TEBUILD_BINARY": TEBUILD}

    def make(*options):
        tebuild("workflow", *options, cwd=project)
        return Runner(project / WORKFLOW, project, tmp_path, github, program.parent, env)

    return make


def lint(folder):
    for command in (
        ["actionlint"],
        ["zizmor", "--offline", "--strict-collection", "--persona=pedantic", "."],
    ):
        result = subprocess.run(command, cwd=folder, capture_output=True, text=True, env=clean_environment())
        assert result.returncode == 0, result.stdout + result.stderr


def results(runner, job):
    return [run.result for run in runner.runs if run.job == job]


def test_linters_find_nothing_in_any_kind_of_workflow(project):
    (project / "many.yaml").write_text(MANY_ROWS.format(", ".join(map(str, range(600)))))
    kinds = [
        [],
        ["--trigger", "tag", "--pull-request-profile", "pr", "--profile", "torch-only"],
        ["--install", "acme/tebuild@" + "0123456789" * 4, "--runner", "self-hosted,linux"],
        ["--install", "./ci/install", "many.yaml"],
    ]
    for number, options in enumerate(kinds):
        tebuild("workflow", "--output", f".github/workflows/{number}.yml", *options, cwd=project)
    assert tebuild("workflow", "--check", cwd=project).stderr.count("is up to date") == len(kinds)
    lint(project)


def test_check_fails_until_the_workflow_is_current(project):
    assert "has not been generated" in tebuild("workflow", "--check", cwd=project, code=1).stderr
    assert tebuild("workflow", "--trigger", "tag", cwd=project).stdout == WORKFLOW + "\n"
    write_project(project, python="3.12, 3.13", more=PROFILES)
    tebuild("workflow", "--check", cwd=project / ".github")

    write_project(project, more="  docs: {}\n" + PROFILES)
    before = (project / WORKFLOW).read_text()
    assert "[stale-workflow]" in tebuild("workflow", "--check", cwd=project, code=1).stderr
    assert (project / WORKFLOW).read_text() == before
    tebuild("workflow", cwd=project)
    workflow = yaml.safe_load((project / WORKFLOW).read_text())
    assert "build-docs" in workflow["jobs"] and workflow[True]["push"] == {"tags": ["v[0-9]*"]}
    tebuild("workflow", "--trigger", "default", cwd=project)
    assert "release" in yaml.safe_load((project / WORKFLOW).read_text())[True]


@pytest.mark.parametrize(
    "options, named",
    [
        (["--trigger", "push"], "choose release or tag"),
        (["--timeout", "soon"], "minutes"),
        (["--install", "acme/tebuild@v1"], "full commit SHA"),
        (["--pull-request-profile", "small"], "choose one of pr, torch-only"),
    ],
)
def test_a_wrong_option_is_refused(project, options, named):
    assert named in tebuild("workflow", *options, cwd=project, code=2).stderr
    assert not (project / ".github").exists()


def test_a_file_that_cannot_drive_a_workflow_is_refused(project):
    write_project(project, more='row: {py: "{python}"}\n')
    assert "`row:` leaves out keys" in tebuild("workflow", cwd=project, code=1).stderr
    (project / "tebuild.yaml").write_text("matrix: {python: [3.12]}\n")
    assert "has no `wheels:`" in tebuild("workflow", cwd=project, code=1).stderr


def test_a_workflow_of_someone_else_is_never_overwritten(project):
    tebuild("workflow", cwd=project)
    (project / "other.yaml").write_text((project / "tebuild.yaml").read_text())
    assert "belongs to tebuild.yaml" in tebuild("workflow", "other.yaml", cwd=project, code=1).stderr
    (project / WORKFLOW).write_text("name: mine\n")
    assert "was not written by tebuild" in tebuild("workflow", cwd=project, code=1).stderr
    assert (project / WORKFLOW).read_text() == "name: mine\n"


def test_a_published_release_gets_every_wheel(runner, github):
    github.add_release(TAG)
    played = runner()
    assert set(played.play("release", **PUBLISHED).values()) == {"success"}, played.log
    assert github.names(TAG) == ASSETS
    logs = [
        path.read_text() for folder in played.artifacts.values() for path in folder.glob("torch*/build.log")
    ]
    assert logs == ["found ['core-cu13-x86_64']", "found ['core-cu13-aarch64']"]
    writers = [
        name for name, job in played.workflow["jobs"].items() if "write" in job["permissions"].values()
    ]
    assert writers == ["publish"]


def test_a_failed_row_cancels_no_other_and_nothing_is_published(runner, github):
    github.add_release(TAG)
    played = runner()
    played.env["FAILING_ROW"] = "core-cu13-x86_64"
    assert played.play("release", **PUBLISHED)["publish"] == "failure"
    assert results(played, "build-core") == ["failure", "success"]
    assert results(played, "build-torch") == ["success", "success"]
    assert "core-cu13-x86_64 failed to build" in played.runs[-1].log
    assert len(played.cache_keys) == 5 and github.writes() == []


@pytest.mark.parametrize("tag, immutable", [("v1.2", False), (TAG, True), ("v1'\"$(touch ../../x)", False)])
def test_a_wrong_tag_or_a_closed_release_stops_before_any_build(runner, github, project, tag, immutable):
    (project / "VERSION").write_text("1.2.0")
    github.add_release(tag).immutable = immutable
    played = runner()
    played.play("release", event={"release": {"tag_name": tag}})
    assert [(run.job, run.result) for run in played.runs] == [("plan", "failure")]
    assert tag in played.log and not (played.folder / "x").exists()


def test_a_pushed_tag_becomes_an_immutable_release(runner, github):
    github.immutable = True
    github.tags.add(TAG)
    played = runner("--trigger", "tag")
    assert set(played.play("push", ref_name=TAG).values()) == {"success"}, played.log
    assert github.release(TAG).immutable and github.names(TAG) == ASSETS


def test_a_dispatch_adds_one_tuple_and_keeps_what_is_there(runner, github):
    core = github.add_asset(github.add_release(TAG), ASSETS[2], b"the first build")
    played = runner()
    inputs = {"tag": TAG, "python": "3.13", "arch": "aarch64"}
    assert set(played.play("workflow_dispatch", inputs).values()) == {"success"}, played.log
    assert [name for name in github.names(TAG) if "torch" in name] == [ASSETS[4].replace("312", "313")]
    assert github.asset(TAG, ASSETS[2]) is core


def test_a_pull_request_builds_its_profile_and_an_empty_matrix_is_skipped(runner, github):
    played = runner("--pull-request-profile", "torch-only")
    jobs = played.play("pull_request", event={"pull_request": {"number": 7}})
    assert (jobs["build-core"], jobs["build-torch"], jobs["publish"]) == ("skipped", "success", "skipped")
    assert github.calls == []


def test_shards_cover_a_large_matrix_once(runner, project):
    (project / "tebuild.yaml").write_text(MANY_ROWS.format(", ".join(map(str, range(600)))))
    played = runner()
    for name in [name for name in played.workflow["jobs"] if name != "plan"]:
        del played.workflow["jobs"][name]
    played.play("workflow_dispatch")
    shards = [yaml.safe_load(played.runs[0].outputs[f"build-torch-{i}"])["include"] for i in (1, 2, 3)]
    assert sorted(int(row["n"]) for rows in shards for row in rows) == list(range(600))
    assert max(map(len, shards)) <= 256


def test_a_file_name_stays_text(runner, project):
    name = "-${{ github.token }} \"'$(x): #.yaml"
    (project / "tebuild.yaml").rename(project / name)
    played = runner(os.path.join(".", name))
    jobs = played.play("workflow_dispatch", {"profile": "pr"})
    assert jobs["build-torch"] == "success", played.log
