"""Today's commands open the files that the releases wrote."""

import json
import re
import shutil
from types import SimpleNamespace

import pytest
import yaml
from support import built_release, tebuild
from support.actions_runner import Runner
from support.compatibility import (
    INPUTS,
    RECORDED,
    RELEASES,
    STORED,
    assert_still_holds,
    keys_of,
    needs_x86_64,
    planned_packages,
    write_locked_projects,
)
from support.github_server import GitHub
from support.projects import git

RECORDS = ("SHA256SUMS", "tebuild-manifest.json")


@pytest.fixture(params=RELEASES)
def old(request):
    """What one release stored."""
    return SimpleNamespace(
        commit=request.param,
        files=STORED / request.param,
        manifest=json.loads((STORED / request.param / "manifest.json").read_text()),
        site=json.loads((RECORDED / request.param / "release.json").read_text())["site"],
    )


@pytest.fixture
def project(old, tmp_path):
    """The tiny project, with the output folder of its build."""
    shutil.copytree(INPUTS / "tiny" / old.commit, tmp_path, dirs_exist_ok=True)
    row = tmp_path / "dist" / old.manifest["id"]
    row.mkdir(parents=True)
    for name in ("manifest.json", old.manifest["file"]):
        shutil.copy(old.files / name, row)
    return tmp_path


@pytest.fixture
def github():
    with GitHub() as server:
        server.add_release("v1.0")
        yield server


def rebuild(old, project, version, python="3.12"):
    """Replaces the output folder with another wheel of the project."""
    shutil.rmtree(project / "dist")
    row_id = old.manifest["id"].replace("3.12", python)
    tag = "cp{0}-cp{0}-linux_x86_64".format(python.replace(".", ""))
    wheel = built_release.write_wheel(project / "dist" / row_id, "tiny", version, tag)
    changes = {"id": row_id, "version": version, "file": wheel.name, "asset": wheel.name}
    changes |= {"row": old.manifest["row"] | {"python": python}}
    changes |= {"sha256": built_release.sha256(wheel), "size": wheel.stat().st_size}
    (wheel.parent / "manifest.json").write_text(json.dumps(old.manifest | changes))
    return wheel.name


def test_the_old_wheel_still_passes_verify(old, project):
    tebuild("verify", old.files / old.manifest["file"], "--file", project / "tebuild.yaml")


def test_an_old_manifest_is_published_under_the_same_names(old, project, github):
    tebuild("publish", "--tag=v1.0", cwd=project, env=github.env)
    assert github.names("v1.0") == sorted([*RECORDS, old.manifest["asset"]])
    earlier = json.loads((old.files / "tebuild-manifest.json").read_text())
    assert_still_holds(earlier, json.loads(github.asset("v1.0", RECORDS[1]).path.read_text()), RECORDS[1])


def test_an_old_release_is_checked_and_extended(old, project, github):
    for name in (*RECORDS, old.manifest["asset"]):
        github.add_asset(github.release("v1.0"), name, (old.files / name).read_bytes())
    tebuild("publish", "--tag=v1.0", "--check", cwd=project, env=github.env)
    added = rebuild(old, project, "1.0", python="3.13")
    tebuild("publish", "--tag=v1.0", "--set", "python=3.13", cwd=project, env=github.env)
    listed = json.loads(github.asset("v1.0", RECORDS[1]).path.read_text())["wheels"]
    assert [wheel["asset"] for wheel in listed] == [old.manifest["asset"], added]
    assert_still_holds(old.manifest, listed[0], "the old entry")
    assert "{sha256}  {asset}".format(**old.manifest) in github.asset("v1.0", "SHA256SUMS").path.read_text()


def test_an_old_manifest_gives_the_same_index(old, project):
    tebuild("index", cwd=project)
    assert [name for name in old.site if not (project / "site" / name).is_file()] == []
    earlier, new = (
        json.loads((at / "tebuild-index.json").read_text()) for at in (old.files, project / "site")
    )
    assert_still_holds(earlier, new, "the catalog")


def test_an_old_catalog_keeps_its_wheels_beside_a_new_version(old, project):
    tebuild("index", cwd=project)
    shutil.copy(old.files / "tebuild-index.json", project / "site")
    added = rebuild(old, project, "2.0")
    tebuild("index", cwd=project)
    [page] = [(project / "site" / name).read_text() for name in old.site if name.endswith("tiny/index.html")]
    assert f"{old.manifest['file']}#sha256={old.manifest['sha256']}" in page and added in page


@needs_x86_64
def test_a_real_lock_pins_every_part_of_its_row(old, project):
    shutil.copy(old.files / "tebuild.lock", project)
    [planned] = planned_packages(project / "tebuild.yaml").values()
    assert sorted(planned.values()) == sorted(
        json.loads((old.files / "tebuild.lock").read_text())["packages"].values()
    )


@needs_x86_64
def test_old_lock_keys_cover_every_kind_of_part(old, tmp_path):
    recorded = json.loads((RECORDED / old.commit / "parts.json").read_text())
    for file in write_locked_projects(tmp_path):
        shutil.copy(old.files / "parts.lock", file.with_suffix(".lock"))
        # Equal, not a superset: `--locked` would refuse a row with a new part.
        assert planned_packages(file, "--source", tmp_path) == recorded[file.name]


def options_of(workflow):
    return json.loads(re.search(r"^# tebuild-workflow: (.*)", workflow, re.M)[1])


def test_an_old_workflow_is_updated_with_its_options(old, project):
    git(project, "init")
    path = project / ".github/workflows/wheels.yml"
    path.parent.mkdir(parents=True)
    earlier = (old.files / "wheels.yml").read_text()
    path.write_text(earlier + "# out of date\n")
    tebuild("workflow", "--check", cwd=project, code=1)
    tebuild("workflow", cwd=project)
    tebuild("workflow", "--check", cwd=project)
    new = path.read_text()
    assert_still_holds(options_of(earlier), options_of(new), "options")
    before, after = yaml.safe_load(earlier), yaml.safe_load(new)
    assert set(keys_of(before[True])) <= set(keys_of(after[True]))  # YAML reads `on` as true
    assert set(before["jobs"]) <= set(after["jobs"])  # branch protection names them
    for value in ("./install", "self-hosted", "77"):
        assert value in json.dumps(after["jobs"])


def test_an_old_workflow_still_runs(old, project, github, tmp_path_factory):
    folder = tmp_path_factory.mktemp("runner")
    runner = Runner(old.files / "wheels.yml", project, folder, github, *built_release.fake_builder(folder))
    jobs = runner.play("workflow_dispatch", {"python": "3.13"})
    assert jobs.pop("publish") == "skipped" and set(jobs.values()) == {"success"}, runner.log
    assert {run.result for run in runner.runs} == {"success"}, runner.log
    assert [name for name in runner.artifacts if name.startswith("wheel-")] == ["wheel-ext-py3.13-x86_64"]
    assert runner.log.count("/2 of ext-py3.13") == (2 if "slices-ext" in jobs else 0)


@pytest.mark.parametrize("old", RELEASES[1:], indirect=True)
class TestWhatOnlyLaterReleasesStored:
    def test_a_change_of_the_recipe_or_the_row_is_still_noticed(self, project):
        file = project / "tebuild.yaml"
        text = file.read_text()
        for before, after, rule in [
            ("echo, done", "echo, ready", "other-recipe"),
            ("plain", "fast", "other-row"),
        ]:
            file.write_text(text.replace(before, after))
            assert f"[{rule}]" in tebuild("index", cwd=project, code=1).stderr

    @needs_x86_64
    def test_recorded_costs_give_the_estimate(self, old, project):
        def plan():
            return tebuild("wheel", "--dry-run", "--cache", project / "cache", cwd=project).stdout

        without = plan()
        [costs] = old.files.glob("costs-*.json")
        (project / "cache/ccache/costs").mkdir(parents=True)
        shutil.copy(costs, project / "cache/ccache/costs" / costs.name.removeprefix("costs-"))
        assert "\n  estimate " in plan() and "\n  estimate " not in without

    @needs_x86_64
    def test_pins_that_an_edit_leaves_behind_are_not_lost_in_silence(self, old, project):
        shutil.copy(old.files / "tebuild.lock", project)
        assert "does not pin" not in tebuild("wheel", "--dry-run", cwd=project).stderr
        file = project / "pyproject.toml"
        file.write_text(file.read_text().replace("# a comment", "# another comment"))
        assert "does not pin tools-" in tebuild("wheel", "--dry-run", cwd=project).stderr

    def test_they_have_repair_parts_and_slices(self, old):
        assert "repair-packages-" in (old.files / "tebuild.lock").read_text()
        assert "--slice" in (old.files / "wheels.yml").read_text()
