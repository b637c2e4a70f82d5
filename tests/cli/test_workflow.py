import json
import os
import re
import shutil
import subprocess

import pytest
import yaml
from support import ROOT, TEBUILD, tebuild
from support.actions_runner import INSTALL, WORKFLOW, Runner, lint
from support.built_release import ASSETS, fake_builder, write_project, write_wheel
from support.github_server import GitHub
from support.projects import write_files
from support.static_site import serve_folder

TAG = "v1.2.0"
PROFILES = "profiles:\n  pr: {only: {arch: x86_64}}\n  torch-only: {wheels: [torch]}\n"
MANY_ROWS = "matrix:\n  n: [{}]\nproject: {{name: demo}}\nwheels:\n  torch: {{}}\n"
ADDITIONS = """\
workflow:
  free_disk: true
  swap: 10GiB
  permissions: {packages: read}
  before_build:
    - name: Log in
      env: {KEY: "${{ secrets.REGISTRY_KEY }}", COUNT: 1}
      run: |
        echo "before: $COUNT"

        echo second line
  after_build:
    - {name: Look, run: 'ls "$RUNNER_TEMP"/dist/*/manifest.json'}
  jobs:
    windows: {uses: ./.github/workflows/windows.yml}
  deploy_index: true
"""
WINDOWS = """\
name: Windows
on: {workflow_call: null}
permissions: {}
jobs:
  build:
    name: Build
    runs-on: windows-2022
    permissions: {contents: read}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with: {ref: "", persist-credentials: false}
      - run: cp -r windows "$RUNNER_TEMP"
        shell: bash
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with: {name: windows-x64, path: "${{ runner.temp }}/windows"}
"""
CALLER = "name: Release\non: {push: {tags: [v*]}}\npermissions: {}\nconcurrency: {group: release, cancel-in-progress: true}\njobs:\n"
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
    builder = fake_builder(tmp_path)

    def make(*options):
        tebuild("workflow", *with_install(options), cwd=project)
        return Runner(project / WORKFLOW, project, tmp_path, github, *builder)

    return make


def with_install(options):
    return options if "--install" in options else [INSTALL, *options]


def results(runner, job):
    return [run.result for run in runner.runs if run.job == job]


def rows_of(runner, job):
    (plan,) = [run for run in runner.runs if run.job == "plan"]
    return json.loads(plan.outputs["jobs"])[job]["include"]


def write_full_project(project, index_url, more=""):
    """Every addition at once, with the cores and the metapackage on PyPI."""
    file = write_project(project, more=f"{ADDITIONS}index: {{url: '{index_url}'}}\n{more}") / "tebuild.yaml"
    text = file.read_text()
    for wheel in ("core", "meta"):
        text = text.replace(f"  {wheel}:\n", f"  {wheel}:\n    publish_to: pypi\n")
    file.write_text(text)
    (project / ".github/workflows").mkdir(parents=True, exist_ok=True)
    (project / ".github/workflows/windows.yml").write_text(WINDOWS)


def write_caller(project, *options):
    printed = tebuild("workflow", INSTALL, "--trigger", "call", *options, cwd=project).stdout
    (project / ".github/workflows/release.yml").write_text(CALLER + printed.split("\n", 1)[1])


@pytest.mark.parametrize(
    "upload_url", ["", "https://test.example.org/legacy/", "https://example.org/acme/dev/"]
)
def test_linters_find_nothing_with_every_addition(project, upload_url):
    write_full_project(
        project, "https://example.org/", upload_url and f"pypi: {{upload_url: '{upload_url}'}}"
    )
    write_caller(project, "--provenance", "always")
    tebuild("workflow", "--output", ".github/workflows/own.yml", "--install", "./install", cwd=project)
    lint(project)


def test_a_caller_releases_to_github_pypi_and_the_index(runner, project, github, pypi, tmp_path):
    github.tags.add(TAG)
    windows = write_wheel(project / "windows", "demo_torch", "1.2.0", "cp312-cp312-win_amd64")
    with serve_folder(tmp_path / "pages") as pages:
        write_full_project(project, pages.url)
        played = runner()
        write_caller(project)
        played.workflow = yaml.safe_load((project / ".github/workflows/release.yml").read_text())
        played.env |= {key: value for key, value in pypi.env.items() if key != "PATH"}
        jobs = played.play("push", ref_name=TAG)
        assert jobs == dict.fromkeys(["wheels", "pypi", "pypi-2"], "success"), played.log
    assets = sorted([*ASSETS[4:6], windows.name])
    assert (
        github.names(TAG) == ["SHA256SUMS", *assets, "tebuild-manifest.json"]
        and not github.release(TAG).draft
    )
    assert played.attested == [f"{github.asset(TAG, name).sha256}  {name}" for name in assets]
    assert pypi.uploads == [ASSETS[2], ASSETS[3], ASSETS[1]]
    assert played.log.count("before: 1\nsecond line") == 5 and "meta/manifest.json" in played.log
    listed = json.loads((played.pages / "torch2.11.0-cu130/demo-torch/index.json").read_text())["files"]
    assert windows.name in [file["filename"] for file in listed]


def test_tebuild_is_built_once_for_each_arch(runner, project):
    played = runner("--install", "./install")
    played.env["PATH"] = f"{TEBUILD.parent}:{os.environ['PATH']}"
    jobs = played.workflow["jobs"]
    jobs["plan"]["steps"].append({"run": "command -v tebuild"})
    played.workflow["jobs"] = {name: jobs[name] for name in ("tebuild", "plan")}
    assert set(played.play("workflow_dispatch").values()) == {"success"}, played.log
    assert sorted(played.artifacts) == ["tebuild-ARM64", "tebuild-X64"]
    packed = {path.name for path in (played.artifacts["tebuild-X64"] / "lib").iterdir()}
    assert {"tebuild", "libarchive.so.13", "libcurl.so.4"} <= packed and "libc.so.6" not in packed
    assert played.log.endswith("/packed/bin/tebuild\n") and len(rows_of(played, "build-core")) == 2


def test_the_checkout_is_whole_and_no_waiting_publish_job_is_cancelled(runner):
    jobs = runner().workflow["jobs"]
    checkout = jobs["build-core"]["steps"][0]["with"]
    assert (checkout["lfs"], checkout["fetch-depth"], jobs["publish"]["concurrency"]["queue"]) == (
        True,
        0,
        "max",
    )


@pytest.mark.parametrize(
    "section, named",
    [
        ("{before_build: [{name: x}]}", "either `run` or `uses`"),
        ("{swap: lots}", "is not a size"),
        ("{jobs: {plan: {uses: ./a.yml}}}", 'a job "plan" of its own'),
        ("{jobs: {mac: {}}}", "names no workflow"),
        ("{deploy_index: true}", "`index.url`"),
    ],
)
def test_a_wrong_addition_is_refused(project, section, named):
    write_project(project, more=f"workflow: {section}\n")
    assert named in tebuild("workflow", INSTALL, cwd=project, code=1).stderr


def test_linters_find_nothing_in_any_kind_of_workflow(project):
    (project / "many.yaml").write_text(MANY_ROWS.format(", ".join(map(str, range(600)))))
    kinds = [
        [],
        ["--trigger", "tag", "--pull-request-profile", "pr", "--profile", "torch-only"],
        ["--install", "acme/tebuild@" + "0123456789" * 4, "--runner", "self-hosted,linux"],
        ["--rehearse", "pull-request"],
        ["--install", "./ci/install", "many.yaml"],
    ]
    for number, options in enumerate(kinds):
        tebuild(
            "workflow", "--output", f".github/workflows/{number}.yml", *with_install(options), cwd=project
        )
    assert tebuild("workflow", "--check", cwd=project).stderr.count("is up to date") == len(kinds)
    lint(project)


def test_check_fails_until_the_workflow_is_current(project):
    assert "has not been generated" in tebuild("workflow", INSTALL, "--check", cwd=project, code=1).stderr
    assert tebuild("workflow", INSTALL, "--trigger", "tag", cwd=project).stdout == WORKFLOW + "\n"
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
    assert named in tebuild("workflow", *with_install(options), cwd=project, code=2).stderr
    assert not (project / ".github").exists()


def test_a_file_that_cannot_drive_a_workflow_is_refused(project):
    write_project(project, more='row: {py: "{python}"}\n')
    assert "`row:` leaves out keys" in tebuild("workflow", INSTALL, cwd=project, code=1).stderr
    (project / "tebuild.yaml").write_text("matrix: {python: [3.12]}\n")
    assert "has no `wheels:`" in tebuild("workflow", INSTALL, cwd=project, code=1).stderr


def test_a_workflow_of_someone_else_is_never_overwritten(project):
    tebuild("workflow", INSTALL, cwd=project)
    (project / "other.yaml").write_text((project / "tebuild.yaml").read_text())
    assert "belongs to tebuild.yaml" in tebuild("workflow", "other.yaml", cwd=project, code=1).stderr
    (project / WORKFLOW).write_text("name: mine\n")
    assert "was not written by tebuild" in tebuild("workflow", INSTALL, cwd=project, code=1).stderr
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
        name
        for name, job in played.workflow["jobs"].items()
        if "write" in job.get("permissions", {}).values()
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
    assert [name for name in played.artifacts if "core-cu13-x86_64" in name] == ["log-core-cu13-x86_64-1"]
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
    jobs = played.play("workflow_dispatch", inputs)
    assert jobs.pop("build-core") == "skipped" and set(jobs.values()) == {"success"}, played.log
    assert [name for name in github.names(TAG) if "torch" in name] == [ASSETS[4].replace("312", "313")]
    assert github.asset(TAG, ASSETS[2]) is core and results(played, "build-core") == []
    address = f"{github.web_url}/acme/demo/releases/download/{TAG}/{ASSETS[2]}#sha256={core.sha256}"
    assert played.runs[0].outputs["published"] == f"core-cu13-aarch64={address}"

    played.play("workflow_dispatch", inputs | {"replace": True})
    assert results(played, "build-core") == ["success"] and github.asset(TAG, ASSETS[2]) is not core


def test_a_dispatch_gives_a_new_index_the_published_core(runner, project, github, tmp_path):
    github.add_release(TAG)
    with serve_folder(tmp_path / "pages") as pages:
        write_project(project, more=f"workflow: {{deploy_index: true}}\nindex: {{url: '{pages.url}'}}\n")
        played = runner()
        assert set(played.play("release", **PUBLISHED).values()) == {"success"}, played.log
        jobs = played.play("workflow_dispatch", {"tag": TAG, "torch": "2.10.0", "arch": "x86_64"})
    assert (jobs["build-core"], jobs["build-meta"], jobs["index"]) == ("skipped", "skipped", "success"), (
        played.log
    )
    listed = json.loads((played.pages / "torch2.10.0-cu130/demo-cu13/index.json").read_text())["files"]
    assert [file["filename"] for file in listed] == [ASSETS[3]]


def test_a_deployment_that_is_never_served_fails_the_run(runner, project, github, tmp_path):
    github.add_release(TAG)
    with serve_folder(tmp_path / "pages") as pages:
        write_project(project, more=f"workflow: {{deploy_index: true}}\nindex: {{url: '{pages.url}'}}\n")
        played = runner()
        played.use_deploy_pages = lambda run, inputs: None
        played.env["BASH_FUNC_sleep%%"] = "() { :; }"
        assert played.play("release", **PUBLISHED)["index"] == "failure"
    assert "[read-back]" in played.runs[-1].log and "dispatch the workflow on a branch" in played.runs[-1].log


def test_no_workflow_installs_tebuild_from_a_place_that_nobody_named(project):
    assert "--install OWNER/tebuild@COMMIT" in tebuild("workflow", cwd=project, code=2).stderr
    assert not (project / ".github").exists()
    tebuild("workflow", INSTALL, cwd=project)
    written = (project / WORKFLOW).read_text()
    (project / WORKFLOW).write_text(re.sub(r',"install":"[^"]*"', "", written))
    for options in ([], ["--check"], ["--install", "default"]):
        assert "--install" in tebuild("workflow", *options, cwd=project, code=2).stderr
    tebuild("workflow", INSTALL, cwd=project)
    assert (project / WORKFLOW).read_text() == written


@pytest.mark.parametrize(
    "event, inputs", [("pull_request", None), ("workflow_dispatch", {"rehearse": True, "tag": TAG})]
)
def test_a_rehearsal_builds_every_row_and_publishes_nothing(runner, project, github, event, inputs):
    github.add_release(TAG)
    write_full_project(project, "https://example.org/")
    played = runner("--rehearse", "pull-request")
    played.env |= {"PIP_INDEX_URL": github.web_url + "/simple/", "TWINE_PASSWORD": "no trusted publisher"}
    jobs = played.play(event, inputs)
    ran = [name for name, result in jobs.items() if result != "skipped"]
    assert ran == ["plan", "build-core", "build-meta", "build-torch"], played.log
    assert {run.result for run in played.runs} == {"success"}, played.log
    assert played.log.count("rehearsed") == 5 and "manifest.json" not in played.log and github.writes() == []


def test_an_sdist_waits_for_the_core_of_the_row_that_proves_it(project):
    write_project(project, more="  src: {kind: sdist, package: demo_torch}\n" + PROFILES)
    tebuild("workflow", INSTALL, cwd=project)
    assert yaml.safe_load((project / WORKFLOW).read_text())["jobs"]["build-src"]["needs"] == [
        "plan",
        "build-core",
    ]
    for options, core in (([], "core-cu13-x86_64"), (["--only=arch=aarch64"], "core-cu13-aarch64")):
        (job,) = json.loads(tebuild("matrix", "--jobs=build", "--wheel=src", *options, cwd=project).stdout)[
            "include"
        ]
        assert (job["id"], job["needs"]) == ("src", [core])


def test_a_lock_that_the_runners_cannot_use_is_named_before_the_release(project, github):
    write_files(project, {"setup.py": ""})
    lock = {"format": 1, "base_images": {"x86_64": "sha256:" + "0" * 64}, "packages": {}}
    (project / "tebuild.lock").write_text(json.dumps(lock))
    said = tebuild("workflow", INSTALL, cwd=project).stderr
    assert said.count("[local-base]") == 1 and said.count("[unlocked-row]") == 5
    assert "on an aarch64 machine" in said
    github.add_release(TAG)
    env = github.env | {"RUNNER_ENVIRONMENT": "github-hosted"}
    assert (
        "[local-base]" in tebuild("publish", "--preflight", "--tag", TAG, cwd=project, env=env, code=1).stderr
    )
    lock["base_images"]["x86_64"] = "docker.io/library/debian@sha256:" + "0" * 64
    (project / "tebuild.lock").write_text(json.dumps(lock))
    said = tebuild("publish", "--preflight", "--tag", TAG, cwd=project, env=env).stderr
    assert "[local-base]" not in said and "[unlocked-row]" in said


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
    shards = [rows_of(played, f"build-torch-{i}") for i in (1, 2, 3)]
    assert sorted(int(row["n"]) for rows in shards for row in rows) == list(range(600))
    assert max(map(len, shards)) <= 256


def test_rows_that_a_stale_workflow_has_no_job_for_stop_the_run(runner, project):
    played = runner()
    write_project(project, more="  docs: {}\n" + PROFILES)
    assert played.play("workflow_dispatch")["plan"] == "failure"
    assert "no job build-docs" in played.log and "run `tebuild workflow`" in played.log


def test_variables_select_rows_unless_an_option_does(project):
    def pythons(*options):
        env = {"TEBUILD_SET_PYTHON": "3.13", "TEBUILD_SET_ARCH": "", "TEBUILD_PROFILE": "torch-only"}
        rows = json.loads(tebuild("matrix", *options, cwd=project, env=env).stdout)["include"]
        return [row["python"] for row in rows]

    assert (pythons(), pythons("--set=python=3.11")) == (["3.13"] * 2, ["3.11"] * 2)


def test_transformer_engines_workflow_is_short_and_states_its_selection_once(project):
    shutil.copy(ROOT / "matrices/transformer-engine.yaml", project / "tebuild.yaml")
    tebuild("workflow", "--install", "acme/tebuild@" + "0123456789" * 4, cwd=project)
    text = (project / WORKFLOW).read_text()
    assert len(text.splitlines()) <= 400 and text.count("inputs.python") == 1 and "--set" not in text
    lint(project)


def test_a_file_name_stays_text(runner, project):
    name = "-${{ github.token }} \"'$(x): #.yaml"
    (project / "tebuild.yaml").rename(project / name)
    played = runner(os.path.join(".", name))
    jobs = played.play("workflow_dispatch", {"profile": "pr"})
    assert jobs["build-torch"] == "success", played.log
