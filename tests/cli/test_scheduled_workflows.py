"""The workflows of nightlies, new versions and backfills, played with a builder that needs no containers."""

import copy
import json
import subprocess
import sys

import pytest
import yaml
from support import clean_environment, tebuild
from support.actions_runner import INSTALL, WORKFLOW, Runner, lint
from support.backfills import dispatched_by
from support.built_release import fake_builder, write_project
from support.github_server import GitHub
from support.projects import commit_all, git, write_files
from support.static_site import serve_folder
from support.upstream import stand_in_indexes

ADDITIONS = """\
index: {url: 'https://example.org/', link_assets: true}
workflow:
  deploy_index: true
  backfill: 2
  free_disk: true
  before_build: [{name: Say, env: {ROW: "${{ matrix.id }}"}, run: 'echo "$ROW"'}]
profiles:
  nightly: {set: {torch: nightly}}
  uploaded: {publish_to: [github, pypi], wheels: [core]}
"""


@pytest.fixture
def github():
    with GitHub() as server:
        yield server


@pytest.fixture
def indexes(tmp_path):
    with stand_in_indexes(tmp_path) as served:
        yield served


@pytest.fixture
def project(tmp_path):
    folder = write_project(tmp_path / "project")
    write_files(folder, {"pyproject.toml": '[project]\nname = "demo"\nversion = "1.2.0"\n'})
    commit_all(folder)
    return folder


@pytest.fixture
def runner(project, github, indexes, tmp_path):
    def make(trigger, *options):
        workflow = tebuild("workflow", INSTALL, "--trigger", trigger, *options, cwd=project).stdout.split()[0]
        commit(project)
        path, env = fake_builder(tmp_path)
        env |= indexes.env | {"GITHUB_SERVER_URL": github.web_url, "GITHUB_REF_NAME": "main"}
        return Runner(project / workflow, project, tmp_path, github, path, env)

    return make


def commit(project, **files):
    write_files(project, files)
    git(project, "add", "--all")
    git(project, "commit", "--message=More")


def night(played, date, event="schedule", inputs=None, **github):
    """Returns the jobs that ran."""
    played.env["TEBUILD_SETTLED"] = f"date={date}"
    jobs = played.play(event, inputs, **github)
    assert "failure" not in jobs.values(), played.log
    return [name for name, result in jobs.items() if result == "success"]


def dates_on(github):
    return sorted(
        {name.split("-")[1].partition("+")[0][-8:] for name in github.names("nightly") if ".whl" in name}
    )


def test_each_trigger_has_its_own_file_and_linters_find_nothing(project):
    write_project(project, more=ADDITIONS)
    tebuild("workflow", "--install=./ci/install", cwd=project)
    release = (project / WORKFLOW).read_text()
    for trigger in ("nightly", "outdated"):
        assert (
            tebuild("workflow", "--trigger", trigger, cwd=project).stdout
            == f".github/workflows/{trigger}.yml\n"
        )
    other = [
        "--output=.github/workflows/other.yml",
        "--trigger=nightly",
        "--profile=uploaded",
        "--schedule=5 4 * * SUN",
    ]
    tebuild("workflow", INSTALL, *other, cwd=project)
    assert (project / WORKFLOW).read_text() == release
    tebuild("workflow", "--trigger=tag", cwd=project)
    tebuild("workflow", "--runner=ubuntu-24.04-arm", cwd=project)
    tebuild("workflow", "--trigger=nightly", "--keep=3", cwd=project)
    assert tebuild("workflow", "--check", cwd=project).stderr.count("is up to date") == 5
    lint(project)

    def writers(name):
        workflow = yaml.safe_load((project / f".github/workflows/{name}.yml").read_text())
        assert workflow["permissions"] == {"contents": "read"}
        return [
            name for name, job in workflow["jobs"].items() if "write" in job.get("permissions", {}).values()
        ]

    assert writers("outdated") == ["pull-request"] and writers("nightly") == ["publish", "index", "prune"]
    assert writers("other") == ["publish", "pypi", "index", "prune"]
    assert writers("wheels") == ["publish", "pypi", "index"] and writers("wheels-backfill") == ["dispatch"]
    texts = {path.stem: path.read_text() for path in project.glob(".github/workflows/*")}
    assert all('runs-on: "ubuntu-24.04-arm"' in text for text in texts.values())
    assert [name for name in sorted(texts) if "--keep 3" in texts[name]] == ["nightly", "other"]


def test_the_backfills_workflow_comes_and_goes_with_its_key_and_takes_no_other_file(project):
    second = project / ".github/workflows/wheels-backfill.yml"
    write_project(project, more="workflow: {backfill: 1}\n")
    tebuild("workflow", INSTALL, cwd=project)
    write_project(project)
    assert "no longer has `workflow.backfill`" in tebuild("workflow", "--check", cwd=project, code=1).stderr
    tebuild("workflow", cwd=project)
    assert not second.exists()
    second.write_text("name: Ours\n")
    tebuild("workflow", cwd=project)
    write_project(project, more="workflow: {backfill: 1}\n")
    assert "another workflow" in tebuild("workflow", cwd=project, code=1).stderr
    assert second.read_text() == "name: Ours\n"


@pytest.mark.parametrize(
    "options, code, named",
    [
        (["--trigger=nightly", "--keep=0"], 2, "1 to 9999"),
        (["--trigger=nightly", "--schedule=daily"], 2, "five fields"),
        (["--keep=2"], 2, "--trigger release"),
        (["--trigger=nightly", "--profile=rc"], 1, "rolling release"),
    ],
)
def test_a_wrong_option_is_refused(project, options, code, named):
    write_project(project, more="profiles: {rc: {tag: 'rc-{version}'}}\n")
    assert named in tebuild("workflow", INSTALL, *options, cwd=project, code=code).stderr


def test_nightlies_follow_the_branch_and_torch_and_two_stay(runner, project, github, indexes, tmp_path):
    with serve_folder(tmp_path / "pages") as pages:
        more = f"index: {{url: '{pages.url}', link_assets: true}}\nworkflow: {{deploy_index: true}}\n"
        write_project(project, more=more + "profiles: {nightly: {set: {torch: nightly, arch: x86_64}}}\n")
        indexes.add_nightly("2.17.0.dev20270101", "13.0")
        played = runner("nightly", "--keep=2")
        assert night(played, 20270101)[-3:] == ["publish", "index", "prune"]
        assert github.release("nightly").prerelease and not github.release("nightly").draft
        assert [key for key in played.cache_keys if "torch" in key] == [] != played.cache_keys

        writes = len(github.writes())
        assert night(played, 20270102) == ["plan"] and "nothing has changed" in played.log
        commit(project, README="More")
        assert night(played, 20270101) == ["plan"] and "is out already" in played.log
        assert len(github.writes()) == writes
        assert "publish" in night(played, 20270103) and "a new commit" in played.log
        indexes.add_nightly("2.17.0.dev20270104", "13.0")
        assert "publish" in night(played, 20270104)
        assert dates_on(github) == ["20270103", "20270104"]

        pip = [
            sys.executable,
            "-m",
            "pip",
            "download",
            "--python-version=3.12",
            "--only-binary=:all:",
            "--pre",
        ]
        pip += ["--platform=linux_x86_64", "--platform=manylinux_2_28_x86_64", "--dest", tmp_path / "got"]
        pip += ["--index-url", pages.url + "torchnightly-cu130/", "demo-torch"]
        subprocess.run(pip, check=True, env=clean_environment({"no_proxy": "127.0.0.1"}))
    assert [path.name.split("-")[1] for path in (tmp_path / "got").iterdir()] == ["1.2.0.dev20270104"] * 2
    catalog = json.loads((played.pages / "tebuild-index.json").read_text())["wheels"]
    assert {entry["version"][-8:] for entry in catalog} == {"20270103", "20270104"}


def test_the_next_run_finishes_an_interrupted_nightly(runner, project, github, tmp_path):
    with serve_folder(tmp_path / "pages") as pages:
        more = f"index: {{url: '{pages.url}'}}\nworkflow: {{deploy_index: true}}\n"
        write_project(project, more=more + "profiles: {nightly: {only: {arch: x86_64}}}\n")
        played = runner("nightly", "--keep=1")
        played.env |= {"TEBUILD_SETTLED": "date=20270101", "BASH_FUNC_sleep%%": "() { :; }"}
        github.inject(403, on="upload", after=1)
        assert played.play("schedule")["publish"] == "failure"

        played.env["BUILD_NOTE"] = "other bytes"
        played.use_deploy_pages = lambda run, inputs: None
        assert played.play("schedule")["index"] == "failure" and len(github.names("nightly")) == 4
        del played.use_deploy_pages
        assert "index" in night(played, 20270102) and "the index lacks it" in played.log
        assert dates_on(github) == ["20270102"]


def test_a_dispatch_on_another_branch_publishes_nothing(runner, project, github):
    write_project(project, more="profiles: {nightly: {wheels: [core], only: {arch: x86_64}}}\n")
    context = {"ref_name": "trial", "event": {"repository": {"default_branch": "main"}}}
    played = runner("nightly")
    played.env["TEBUILD_SETTLED"] = "date=20270101"
    jobs = played.play(event_name="workflow_dispatch", **context)
    assert (jobs["build-core"], jobs["publish"], github.writes()) == ("success", "skipped", [])


def test_a_new_torch_becomes_one_pull_request_that_says_which_rows_passed(runner, project, github, indexes):
    indexes.release_torch("2.11.0", pypi="13.0", others=["cpu"])
    played = runner("outdated")
    assert played.play("schedule") == {"plan": "success", "rehearse": "skipped", "pull-request": "skipped"}

    indexes.release_torch("2.40.0", pypi="13.0")
    indexes.remove("whl")
    played.env["FAILING_ROW"] = "torch-py3.12-torch2.40.0-cu13.0-aarch64"
    github.may_open_pulls = False
    assert played.play("schedule")["pull-request"] == "failure" and "Allow GitHub Actions" in played.log
    github.may_open_pulls = True
    jobs = played.play("schedule")
    assert jobs == {"plan": "failure", "rehearse": "failure", "pull-request": "success"}, played.log
    (pull,) = github.pulls
    assert (pull["title"], pull["base"]) == ("Add wheels for torch 2.40.0", "main")
    lines = pull["body"].replace("\\", "").splitlines()
    assert "1 of 2 rows passed" in lines[0] and "did not answer" in pull["body"]
    assert "aarch64 | failed | the build failed" in lines[4] and "x86_64 | passed" in lines[5]
    (proposed,) = github.branches[pull["head"]].items()
    assert proposed[0] == "tebuild.yaml" and b"torch: [2.11.0, 2.40.0]" in proposed[1]

    del played.env["FAILING_ROW"]
    github.calls.clear()
    played.play("schedule")
    assert github.writes() == ["describe"] and "2 of 2 rows passed" in pull["body"]
    pull["state"] = "closed"
    played.play("schedule")
    assert github.writes() == ["describe"] and "was closed" in played.log


def test_a_failing_row_of_a_backfill_is_named_and_the_next_run_adds_it(runner, project, github, tmp_path):
    with serve_folder(tmp_path / "pages") as pages:
        more = f"index: {{url: '{pages.url}'}}\nworkflow: {{deploy_index: true, backfill: 1}}\n"
        file = write_project(project, more=more) / "tebuild.yaml"
        file.write_text(file.read_text().replace("[x86_64, aarch64]", "[x86_64]"))
        release = runner("release")
        github.add_release("v1.2.0")
        assert "failure" not in release.play("release", event={"release": {"tag_name": "v1.2.0"}}).values()
        backfill = copy.copy(release)
        backfill.workflow = yaml.safe_load((project / ".github/workflows/wheels-backfill.yml").read_text())
        assert dispatched_by(backfill) == []

        commit(project, **{file.name: file.read_text().replace("[2.11.0]", "[2.11.0, 2.12.0, 2.13.0]")})
        failing = release.env["FAILING_ROW"] = "torch-py3.12-torch2.12.0-cu13.0-x86_64"
        (inputs,) = dispatched_by(backfill)
        jobs = release.play("workflow_dispatch", inputs)
        assert [name for name, result in jobs.items() if result == "failure"] == [
            "build-torch",
            "left-out",
        ], release.log
        assert f"::error::v1.2.0 still lacks {failing}." in release.log
        assert jobs["build-core"] == "skipped" and {run.ref for run in release.runs} == {""}
        assert sorted(path.name[:9] for path in release.pages.glob("torch*/")) == ["torch2.11", "torch2.13"]

        del release.env["FAILING_ROW"]
        assert "failure" not in release.play("workflow_dispatch", *dispatched_by(backfill)).values()
        assert [run.name for run in release.runs if run.job.startswith("build")] == [failing]
        assert dispatched_by(backfill) == []
