"""--missing: what a release lacks, and adding it to the release, to PyPI and to an index."""

import json

import pytest
from support import tebuild
from support.built_release import ASSETS, build_all, build_row, edit_manifest, sha256, write_project
from support.github_server import GitHub
from support.projects import commit_all
from support.static_site import serve_folder

TAG = "v1.2.0"
NEW = [f"torch-py3.12-torch2.12.0-cu13.0-{arch}" for arch in ("x86_64", "aarch64")]
NEW_ASSETS = [ASSETS[i].replace("torch2.11.0", "torch2.12.0") for i in (5, 4)]


class Project:
    """One that has been released for torch 2.11.0."""

    def __init__(self, folder, github):
        self.folder, self.github, self.env = write_project(folder), github, dict(github.env)
        self.release = github.add_release(TAG)

    def run(self, *args, code=0):
        return tebuild(*args, cwd=self.folder, env=self.env, code=code)

    def edit(self, old, new):
        file = self.folder / "tebuild.yaml"
        assert old in file.read_text()
        file.write_text(file.read_text().replace(old, new))

    def release_and_add_torch(self):
        build_all(self.folder)
        self.run("publish", "--tag", TAG)
        (self.folder / "dist").rename(self.folder / "released")
        self.edit("[2.11.0]", "[2.11.0, 2.12.0]")
        self.github.calls.clear()

    def missing(self, *args):
        return json.loads(self.run("matrix", "--missing", TAG, *args).stdout)["include"]

    def missing_ids(self, *args):
        return [row["id"] for row in self.missing(*args)]

    def build_missing(self, *args, **how):
        """Imitates `tebuild wheel --missing`, which leaves the tag in each manifest."""
        for row in self.missing(*args):
            manifest = build_row(self.folder / "dist", row, **how)
            edit_manifest(manifest, made_from={"builder": {"--missing": TAG}})

    def hashes(self):
        return {asset.name: asset.sha256 for asset in self.release.assets if asset.name.endswith(".whl")}

    def assert_recorded(self):
        lines = self.github.asset(TAG, "SHA256SUMS").path.read_text().splitlines()
        wheels = json.loads(self.github.asset(TAG, "tebuild-manifest.json").path.read_text())["wheels"]
        assert {
            name: digest for digest, name in map(str.split, lines) if name.endswith(".whl")
        } == self.hashes()
        assert {wheel["asset"]: wheel["sha256"] for wheel in wheels} == self.hashes()


@pytest.fixture
def project(tmp_path):
    with GitHub() as github:
        yield Project(tmp_path / "project", github)


def test_only_the_missing_rows_are_added_and_nothing_published_changes(project):
    project.release_and_add_torch()
    before = project.hashes()
    assert project.missing_ids() == NEW and project.missing_ids("--only=arch=aarch64") == NEW[1:]
    project.build_missing()
    assert "a backfill only adds" in project.run("publish", "--tag", TAG, "--keep=1", code=2).stderr
    project.run("publish", "--tag", TAG)
    assert project.hashes().items() > before.items() and set(project.hashes()) - set(before) == set(
        NEW_ASSETS
    )
    project.assert_recorded()
    project.run("publish", "--tag", TAG, "--check")

    project.github.calls.clear()
    assert project.missing_ids() == []
    assert (
        json.loads(project.run("wheel", "--missing", TAG, "--json", "--cache=cache").stdout)["targets"] == []
    )
    project.run("publish", "--tag", TAG)
    assert project.github.writes() == []


def test_the_rows_are_planned_against_the_published_cores(project):
    project.release_and_add_torch()
    (project.folder / "setup.py").write_text("")
    plan = json.loads(project.run("wheel", "--missing", TAG, "--dry-run", "--json").stdout)["targets"]
    taken = [target["prebuilt"].rpartition("/")[2] for target in plan if "prebuilt" in target]
    assert sorted(taken) == ASSETS[2:4] and [target["id"] for target in plan if "env" in target] == NEW
    assert (
        "installers ask under the tag v1.3"
        in project.run("wheel", "--missing", TAG, "--expect-version=1.3", "--dry-run", code=1).stderr
    )


def test_a_checkout_without_the_tag_is_not_built_as_that_release(project):
    (project.folder / "setup.py").write_text("")
    commit_all(project.folder)
    assert f"has no tag {TAG}" in project.run("wheel", "--missing", TAG, "--dry-run", code=1).stderr
    project.run("wheel", "--missing", TAG, "--dry-run", "--ref=HEAD")


def test_a_release_that_other_tools_made_is_read_by_its_names(project):
    older_core = ASSETS[3].replace("manylinux_2_28", "manylinux2014_x86_64.manylinux_2_17")
    for name in (ASSETS[1], older_core, ASSETS[5]):
        project.github.add_asset(project.release, name, b"wheel")
    project.github.add_asset(project.release, ASSETS[2])
    assert project.missing_ids() == ["core-cu13-aarch64", "torch-py3.12-torch2.11.0-cu13.0-aarch64"]
    assert "there is v1.2.0" in project.run("matrix", "--missing", "v1.2", code=1).stderr
    project.github.inject(401, on="assets")
    assert project.run("matrix", "--missing", TAG, code=3).stdout == ""


def test_a_failed_or_refused_row_is_named_and_holds_back_no_other(project):
    project.release_and_add_torch()
    project.edit("[3.12]", "[3.12, 3.13]")
    project.build_missing("--only=torch=2.12.0")
    (damaged,) = project.folder.glob(f"dist/{NEW[1]}/*.whl")
    damaged.write_bytes(b"damaged")
    errors = project.run("publish", "--tag", TAG, code=1).stderr
    assert "torch-py3.13-torch2.11.0-cu13.0-x86_64 was not built" in errors and "[changed-wheel]" in errors
    left = [NEW[1], *(f"torch-py3.13-torch2.11.0-cu13.0-{arch}" for arch in ("x86_64", "aarch64"))]
    assert sorted(project.missing_ids()) == sorted(left)
    project.run("publish", "--tag", TAG, "--allow-incomplete")
    project.assert_recorded()


@pytest.mark.parametrize(("operation", "after"), [("upload", 1), ("rename", 0), ("rename", 1), ("upload", 3)])
def test_the_next_run_finishes_an_interrupted_one(project, operation, after):
    project.release_and_add_torch()
    before = project.hashes()
    project.build_missing()
    project.github.inject(401, on=operation, after=after)
    project.run("publish", "--tag", TAG, code=3)
    assert project.hashes().items() >= before.items()
    project.build_missing(note="built again")
    project.run("publish", "--tag", TAG)
    assert project.github.names(TAG) == sorted(ASSETS + NEW_ASSETS)
    project.assert_recorded()


def test_an_index_gets_what_the_release_has_and_it_lacks(project):
    project.release_and_add_torch()
    project.build_missing()
    project.run("publish", "--tag", TAG)
    project.run("index", "--missing", TAG, "--dir=none")
    wheels = json.loads((project.folder / "site/tebuild-index.json").read_text())["wheels"]
    assert {wheel["sha256"] for wheel in wheels} == set(project.hashes().values())
    assert {wheel["package"] for wheel in wheels if wheel["variant"] == "torch2.12.0-cu130"} == {
        "demo",
        "demo-cu13",
        "demo-torch",
    }


def test_an_immutable_release_is_named_first_and_its_wheels_go_to_the_index(project):
    project.release_and_add_torch()
    project.release.immutable = True
    assert "is an immutable release" in project.run("matrix", "--missing", TAG).stderr
    assert project.missing("--jobs=build") == []
    project.build_missing()
    assert "[closed-destination]" in project.run("publish", "--tag", TAG, code=1).stderr
    with serve_folder(project.folder / "site") as site:
        project.edit("project:", f"index: {{url: '{site.url}', link_assets: true}}\nproject:")
        project.run("publish", "--tag", TAG)
        project.run("index")
        copies = {sha256(path) for path in project.folder.glob("site/files/*/*.whl")}
        assert copies >= {sha256(path) for path in project.folder.glob("dist/*/*.whl")}
        assert project.missing_ids() == [] and project.github.writes() == []


def test_pypi_gets_the_file_that_github_has_until_it_closes(project, pypi):
    project.release_and_add_torch()
    project.env |= pypi.env | {"TWINE_REPOSITORY_URL": pypi.root + "/legacy/"}
    project.edit("  core:\n", "  core:\n    publish_to: [github, pypi]\n")
    assert project.missing_ids() == NEW
    project.run("publish", "--tag", TAG, "--missing", TAG, "--wheel=core")
    assert sorted(pypi.uploads) == ASSETS[2:4]

    project.edit("[x86_64, aarch64]", "[x86_64]")
    pypi.edit_page = lambda page: page.update(
        files=[
            file | {"upload-time": "2020-01-31T00:00:00Z"}
            for file in page["files"]
            if "aarch64" in file["url"]
        ]
    )
    project.release.assets.remove(project.github.asset(TAG, ASSETS[3]))
    warning = project.run("matrix", "--missing", TAG).stderr
    assert "was released on 2020-01-31" in warning and "only to github: core-cu13-x86_64" in warning
    project.build_missing()
    project.run("publish", "--tag", TAG)
    assert {ASSETS[3], NEW_ASSETS[0]} < set(project.hashes()) and len(pypi.uploads) == 2

    project.edit("[github, pypi]", "[pypi]")
    project.edit("2.12.0]", "2.12.0, 2.13.0]")
    assert (
        "nobody could install it without core-cu13-x86_64" in project.run("matrix", "--missing", TAG).stderr
    )
    assert project.missing("--jobs=build") == []


def test_the_newest_releases_that_lack_something_are_listed(project):
    project.release_and_add_torch()
    assert "workflow.backfill" in project.run("matrix", "--backfill", code=1).stderr
    project.edit("project:", "workflow: {backfill: 3}\nproject:")
    for tag in ("v1.10.0", "v1.9.0", "v0.9.0", "v2.0.0rc1", "nightly"):
        project.github.add_release(tag)
    project.github.add_release("v3.0.0", draft=True)

    def listed():
        return [row["tag"] for row in json.loads(project.run("matrix", "--backfill").stdout)["include"]]

    assert listed() == ["v1.10.0", "v1.9.0", TAG]
    project.build_missing()
    project.run("publish", "--tag", TAG)
    project.github.release("v1.9.0").immutable = True
    assert listed() == ["v1.10.0"]
