"""The generated workflow's slices and caches. tests/release/test_slices_workflow.py plays them with real builds."""

import json
import subprocess
from collections import Counter

import pytest
import yaml
from support import tebuild
from support.actions_runner import INSTALL, WORKFLOW, Runner, lint
from support.built_release import ASSETS, fake_builder, write_project
from support.github_server import GitHub


@pytest.fixture
def project(tmp_path):
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    return tmp_path


def describe(project, core="", torch="", python="3.12, 3.13", more=""):
    file = write_project(project, python=python, more=more) / "tebuild.yaml"
    text = file.read_text()
    for wheel, slices in (("core", core), ("torch", torch)):
        text = text.replace(f"  {wheel}:\n", f"  {wheel}:\n    slices: {slices}\n") if slices else text
    file.write_text(text)


def jobs(project, kind, *options):
    printed = tebuild("matrix", "--jobs", kind, "--cache", project / "cache", *options, cwd=project).stdout
    return [{"id": row["id"], **row["_tebuild"]} for row in json.loads(printed)["include"]]


def test_slices_start_at_once_and_builds_wait_for_them(project):
    describe(project, core=3, torch="auto", more="workflow: {before_build: [{run: echo}], swap: 1GiB}\n")
    tebuild("workflow", INSTALL, cwd=project)
    lint(project)
    needs = {
        name: job.get("needs")
        for name, job in yaml.safe_load((project / WORKFLOW).read_text())["jobs"].items()
    }
    assert needs["list-core"] == needs["list-torch"] == ["plan"]
    assert needs["slices-torch"] == ["plan", "list-torch"]
    assert needs["build-core"] == ["plan", "slices-core"]
    assert needs["late-slices-torch"] == ["plan", "slices-torch", "build-core"]
    assert needs["build-torch"] == ["plan", "build-core", "slices-torch", "late-slices-torch"]
    assert not [name for name in needs["publish"] if "slices" in name or name == "costs"]


def test_a_release_lists_once_and_its_slices_neither_fetch_history_nor_count_as_wheels(
    project, tmp_path_factory
):
    describe(project, core=2, python="3.12", more="workflow: {after_build: [{run: echo checked}]}\n")
    tebuild("workflow", INSTALL, cwd=project)
    folder = tmp_path_factory.mktemp("runner")
    with GitHub() as github:
        github.add_release("v1.2.0")
        runner = Runner(project / WORKFLOW, project, folder, github, *fake_builder(folder))
        assert set(runner.play("release", event={"release": {"tag_name": "v1.2.0"}}).values()) == {
            "success"
        }, runner.log
        assert github.names("v1.2.0") == ASSETS
    assert (runner.log.count("\nslice list of"), runner.log.count("\nchecked")) == (1, 5)
    assert [run.job for run in runner.runs if run.depth == 1] == ["slices-core"] * 4
    assert len(runner.cache_keys) == 5 + 1 and not [
        name for name in runner.artifacts if name.startswith("log-")
    ]


def test_rows_that_differ_only_in_python_share_a_cache_and_their_slices(project):
    describe(project, torch=2, more='derive: {short: "py{python}"}\n')
    builds = jobs(project, "build", "--wheel=torch")
    groups = {
        job["group"]: [each["id"] for each in builds if each["group"] == job["group"]] for job in builds
    }
    assert [len(ids) for ids in groups.values()] == [2, 2]
    assert [(job["group"], job["ids"].split(), job["slice"]) for job in jobs(project, "slices")] == [
        (group, ids, share) for group, ids in groups.items() for share in ("1/2", "2/2")
    ]
    assert sum(bool(job["cache-size"]) for job in builds) == 2


@pytest.mark.parametrize("slices", ["", 4])
def test_the_caches_of_a_run_fit_into_the_repositorys(project, slices):
    describe(project, torch=slices, python="3.10, 3.11, 3.12, 3.13")
    sizes = [
        int(job["cache-size"] or 0)
        for wheel in ("core", "torch")
        for job in jobs(project, "build", "--wheel", wheel)
    ]
    assert 8e9 < sum(sizes) < 10e9


def test_one_slice_is_a_job_only_where_pythons_share_it(project):
    describe(project, core=1, torch=1)
    assert [job["id"].split("-")[0] for job in jobs(project, "slices")] == ["torch", "torch"]


def test_a_wheels_slices_never_exceed_one_matrix(project):
    describe(project, core=200, torch=3)
    slices = jobs(project, "slices")
    assert sorted(Counter(job["group"] for job in slices).values()) == [3, 3, 128, 128]
    assert {job["slice"] for job in slices if job["id"].startswith("core")} == {
        f"{i}/128" for i in range(1, 129)
    }


def test_a_job_of_the_projects_cannot_take_a_slice_jobs_name(project):
    describe(project, core=2, more="workflow: {jobs: {slices-core: {uses: ./a.yml}}}\n")
    assert "of its own" in tebuild("workflow", INSTALL, cwd=project, code=1).stderr
