"""`torch: nightly`, a run's values, the settings of profiles, and --keep."""

import datetime
import json
import subprocess

import pytest
from support import tebuild
from support.built_release import build_all, write_project
from support.github_server import GitHub
from support.projects import commit_all, write_files
from support.release_files import column, only_finding, write
from support.upstream import stand_in_indexes

NIGHTLY = """
matrix: {python: [3.12, 3.13], torch: [2.11.0, nightly], cuda: [13.0], arch: x86_64}
derive: {abi: [{when: {torch: nightly}, value: moving}, {value: fixed}]}
project: {name: demo}
wheels: {torch: {local_version: "torch{torch_minor}", test: {imports: [demo]}}}
"""
SPLIT = """
matrix: {python: 3.12, torch: 2.11.0, cuda: 13.0, arch: x86_64}
project: {name: demo}
wheels:
  core: {package: demo_core, publish_to: [pypi]}
  torch: {local_version: "{cuda_tag}", test: {imports: [demo]}}
companions: {sdist: {}}
"""
ROLLING = "profiles: {rolling: {tag: rolling, dev_version: '{date}'}}\n"


@pytest.fixture
def indexes(tmp_path):
    with stand_in_indexes(tmp_path) as served:
        served.add_nightly("2.17.0.dev20270101", "13.0", ["3.12", "3.13"])
        served.add_nightly("2.17.0.dev20270102", "13.0", ["3.12"])
        yield served


def torches(file, env, *options):
    rows = json.loads(tebuild("matrix", file, *options, env=env).stdout)["include"]
    return sorted(set(column(rows, "torch", "abi")))


def plan_of(folder, *options, env=None):
    write_files(folder, {"pyproject.toml": '[project]\nname = "demo"\nversion = "1.2.0"\n'})
    targets = json.loads(tebuild("wheel", "--dry-run", "--json", *options, cwd=folder, env=env).stdout)[
        "targets"
    ]
    return {target["id"].partition("-")[0]: target for target in targets}


def test_nightly_is_the_newest_that_has_every_row_of_its_cuda(tmp_path, indexes):
    file = write(tmp_path, NIGHTLY)
    assert torches(file, indexes.env) == [("2.11.0", "fixed"), ("2.17.0.dev20270101", "moving")]
    assert indexes.server.paths == ["/whl/nightly/cu130/torch/"]
    assert torches(file, indexes.env, "--only=python=3.12", "--only=torch=nightly")[0][0].endswith("0102")


def test_a_settled_nightly_other_rows_and_validate_ask_no_index(tmp_path, indexes):
    file = write(tmp_path, NIGHTLY)
    settled = indexes.env | {"TEBUILD_SETTLED": "torch-cu130=2.17.0.dev20261224"}
    assert torches(file, settled)[1] == ("2.17.0.dev20261224", "moving")
    assert torches(file, indexes.env, "--only=torch=2.11") == [("2.11.0", "fixed")]
    write(tmp_path, NIGHTLY.replace("13.0", "13.2").replace("2.11.0", "2.16.0"))
    tebuild("validate", "--strict", file, env=indexes.env)
    assert indexes.server.paths == []
    assert "--settled cannot take" in tebuild("matrix", file, "--settled=date=today", code=2).stderr


@pytest.mark.parametrize(
    "change, named", [("--set=python=3.14", "3.14 x86_64"), ("--set=cuda=12.8", "cu128")]
)
def test_a_nightly_that_does_not_exist_is_named(tmp_path, indexes, change, named):
    said = tebuild("matrix", write(tmp_path, NIGHTLY), change, env=indexes.env, code=1).stderr
    assert "has no nightly of torch" in said and named in said


def test_a_dated_nightly_comes_from_the_nightly_index_whatever_pypi_has(tmp_path):
    write(tmp_path, SPLIT.replace("2.11.0", "2.12.0.dev20260301"))
    framework = plan_of(tmp_path, env={"TEBUILD_TORCH_INDEX": ""})["torch"]["parts"]["torch"]
    assert framework["index"] == "https://download.pytorch.org/whl/nightly/cu130"
    assert framework["specs"] == ["torch==2.12.0.dev20260301"]


def test_a_profile_gives_the_whole_set_todays_version_and_leaves_the_sdist_out(tmp_path):
    write(tmp_path, SPLIT + "profiles: {night: {dev_version: '{date}', local_version: 'g{commit}'}}\n")
    assert "{commit} has no value" in tebuild("matrix", "--profile=night", cwd=tmp_path, code=1).stderr
    commit_all(tmp_path)
    commit = subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=tmp_path, text=True)
    days = [datetime.datetime.now(datetime.UTC)]
    plan = plan_of(tmp_path, "--profile=night", "--expect-version=1.2.0")
    days.append(datetime.datetime.now(datetime.UTC))
    assert sorted(plan) == ["core", "torch"]
    for wheel, local in (("core", "+g"), ("torch", "+cu130.g")):
        assert any(f"-1.2.0.dev{day:%Y%m%d}{local}{commit[:7]}" in plan[wheel]["asset"] for day in days)
    assert "sdist" in plan_of(tmp_path)


def test_the_users_own_date_wins(tmp_path):
    write(tmp_path, SPLIT.replace("arch:", "date: 7, arch:").replace("{cuda_tag}", "d{date}"))
    plan = plan_of(tmp_path, "--nightly", "--settled=date=20270101", "--expect-version=1.2.0")
    assert "-1.2.0.dev20270101+d7-" in plan["torch"]["asset"]


@pytest.mark.parametrize(
    "old, new, rule",
    [
        ("package: demo_core,", "package: demo_core, dev_version: '{date}',", "mixed-versions"),
        ("companions:", "profiles: {p: {dev_version: '{commit}'}}\ncompanions:", "cannot-build"),
        ("companions:", "profiles: {p: {publish_to: [npm]}}\ncompanions:", "bad-value"),
        ("companions:", "profiles: {p: {tag: 'n-{date}'}}\ncompanions:", "unknown-placeholder"),
    ],
)
def test_a_wrong_setting_is_found_where_it_is_written(tmp_path, old, new, rule):
    finding = only_finding(tmp_path, SPLIT.replace(old, new))
    assert (finding["rule"], finding["line"]) == (rule, 4 if rule == "mixed-versions" else 6)


@pytest.fixture
def github():
    with GitHub() as server:
        yield server


def test_a_nightly_goes_to_pypi_only_if_its_profile_says_so(tmp_path, github):
    def preflight(*options, code=0):
        options = ["--preflight", "--create", "--nightly", "--settled=date=20270101", *options]
        return tebuild("publish", "--tag=nightly", *options, cwd=tmp_path, env=github.env, code=code)

    write_files(tmp_path, {"pyproject.toml": '[project]\nname = "demo"\nversion = "1.2.0"\n'})
    write(tmp_path, SPLIT + "profiles: {up: {publish_to: [pypi]}}\n")
    github.tags.add("v1.2.0")
    result = preflight()
    assert result.stdout == "1.2.0.dev20270101\n" and "can take the 2 files" in result.stderr
    assert "raise the project's version" in result.stderr
    assert "no selected wheel goes to pypi" in preflight("--to=pypi", code=1).stderr
    assert "no selected wheel goes to github" in preflight("--profile=up", "--to=github", code=1).stderr


class Rolling:
    def __init__(self, folder, github):
        self.project, self.github = write_project(folder / "project", more=ROLLING), github

    def run(self, command, version, *options, code=0):
        if version:
            build_all(self.project, version=version)
        where = ["--tag=rolling", "--create"] if command == "publish" else ["--out=site", "--find-links"]
        return tebuild(
            command, "--profile=rolling", *where, *options, cwd=self.project, env=self.github.env, code=code
        )

    def files(self, command):
        if command == "publish":
            return self.github.names("rolling")
        return sorted({path.name for path in (self.project / "site").rglob("*.whl*")})

    def versions(self, command):
        return sorted(
            {name.split("-")[1].partition("+")[0] for name in self.files(command) if ".whl" in name}
        )


@pytest.fixture
def rolling(tmp_path, github):
    return Rolling(tmp_path, github)


@pytest.mark.parametrize("command", ["publish", "index"])
def test_keep_removes_only_old_dev_versions_and_only_after_a_whole_set(rolling, command):
    for version in ("1.1.0", "1.2.0.dev9", "1.2.0.dev10", "1.2.0.dev11"):
        rolling.run(command, version, "--keep=2")
    assert rolling.versions(command) == ["1.1.0", "1.2.0.dev10", "1.2.0.dev11"]
    assert "removes nothing" in rolling.run(command, "1.2.0.dev12", "--keep=1", "--only=arch=x86_64").stderr
    (rolling.project / "dist/core-cu13-aarch64/manifest.json").unlink()
    rolling.run(command, None, "--keep=1", "--allow-incomplete")
    assert len(rolling.versions(command)) == 4
    rolling.run(command, "1.2.0.dev8", "--keep=1")
    assert rolling.versions(command) == ["1.1.0", "1.2.0.dev12", "1.2.0.dev8"]
    assert "--keep cannot be" in rolling.run(command, None, "--keep=0", code=2).stderr


def test_a_failed_upload_removes_nothing_and_its_remains_displace_no_whole_version(rolling, github):
    rolling.run("publish", "1.2.0.dev1", "--keep=1")
    others = [
        "other-1.0.dev0-py3-none-any.whl",
        "demo_torch-1.1.0+torch2.12.0.dev1-cp312-cp312-win_amd64.whl",
    ]
    for name in others:
        github.add_asset(github.release("rolling"), name, b"another tool's")
    whole = rolling.files("publish")
    github.inject(403, on="upload", after=2)
    rolling.run("publish", "1.2.0.dev2", "--keep=1", code=3)
    assert set(whole) < set(rolling.files("publish"))
    assert "remove" in rolling.run("publish", "1.2.0.dev3", "--keep=1", "--dry-run").stdout
    rolling.run("publish", None, "--keep=2")
    assert set(whole) < set(rolling.files("publish"))

    github.inject(403, on="delete", after=3)
    rolling.run("publish", "1.2.0.dev4", "--keep=2", code=3)
    rolling.run("publish", None, "--keep=2")
    assert [name for name in rolling.files("publish") if "dev1" in name or "dev2" in name] == others[1:]
    assert others[0] in rolling.files("publish") and github.release("rolling").prerelease
    listed = github.asset("rolling", "SHA256SUMS").path.read_text()
    assert listed.count(".whl") == 10 and "dev1" not in listed


def test_the_index_drops_the_pages_of_a_torch_that_has_no_wheel_left(rolling):
    file = rolling.project / "tebuild.yaml"
    text = file.read_text()
    for day, torch in ((1, "2.11.0"), (2, "2.12.0"), (3, "2.11.0")):
        file.write_text(text.replace("2.11.0", torch))
        rolling.run("index", f"1.2.0.dev{day}", "--keep=1")
        pages = [path.name for path in (rolling.project / "site").glob("torch*")]
        assert pages and all(torch in name for name in pages)
