"""`wheel --ref`, `patches` and conditions on the version, as `wheel --dry-run` tells them."""

import json
import shutil
import subprocess

import pytest
from support import tebuild
from support.projects import (
    commit_all,
    git,
    patch_of,
    snapshot,
    tiny_project,
    write_files,
    write_release_file,
)

LINES = "".join(f"line {number}\n" for number in range(1, 31))
EDITED = LINES.replace("line 2\n", "two\n").replace("line 25\n", "twenty-five\n")
REQUIRES = '[build-system]\nrequires = ["setuptools", "{}"]\n'


@pytest.fixture
def project(tmp_path):
    return tiny_project(tmp_path / "project", {"notes.txt": LINES}).parent


def dry_run(folder, *options, code=0):
    return tebuild("wheel", "--dry-run", "--json", f"--cache={folder}.cache", *options, cwd=folder, code=code)


def plan_of(folder, *options):
    plan = json.loads(dry_run(folder, *options).stdout)
    return plan["targets"][0] | {"snapshot": (plan["sources"] or [None])[0]}


def commit(folder, tag):
    git(folder, "add", "--all")
    git(folder, "commit", "--message", tag)
    git(folder, "tag", tag)


def test_a_ref_gives_the_source_that_its_checkout_gives(project, tmp_path):
    """The tag is from before the release file, and its submodule has been removed since."""
    library = tmp_path / "library"
    write_files(library, {"library.h": "old"})
    commit_all(library)
    file = (project / "tebuild.yaml").rename(tmp_path / "tebuild.yaml")
    git(project, "init")
    git(project, "submodule", "add", library, "vendor")
    commit(project, "v0.9")
    expected = plan_of(project, file, "--source", ".")["snapshot"]

    git(project, "rm", "vendor")
    file.rename(project / "tebuild.yaml")
    commit(project, "v1.0")
    write_files(project, {"answer.c": "edited", "untracked": ""})
    library.rename(tmp_path / "gone")
    before = snapshot(project)
    found = plan_of(project, "--ref", "v0.9")["snapshot"]
    assert (found["digest"], found["dirty"], found["ref"]) == (expected["digest"], "false", "v0.9")
    assert snapshot(project) == before

    shutil.rmtree(project / ".git/modules")
    assert "of the submodule vendor, and git cannot fetch it" in dry_run(project, "--ref=v0.9", code=3).stderr
    (tmp_path / "gone").rename(library)
    allowed = {"GIT_ALLOW_PROTOCOL": "file"}
    fetched = tebuild("wheel", "--dry-run", "--json", "--ref=v0.9", cwd=project, env=allowed)
    assert json.loads(fetched.stdout)["sources"][0]["digest"] == expected["digest"]


def test_a_ref_that_cannot_be_built_is_named(project):
    assert "is not in a git checkout" in dry_run(project, "--ref=v1", code=2).stderr
    commit_all(project)
    assert "--ref v1: " in (message := dry_run(project, "--ref=v1", code=2).stderr) and "git fetch" in message
    write_release_file(project, project={"name": "tiny", "source": "python"})
    assert "has no python at HEAD" in dry_run(project, "--ref=HEAD", code=1).stderr
    write_release_file(project, project={"name": "tiny", "source": "pypi:tiny==2.0"})
    assert "has no git refs" in dry_run(project, "--ref=HEAD", code=2).stderr
    assert plan_of(project, "--ref=v1.5")["source"] == "pypi:tiny==1.5"
    write_release_file(project, project={"name": "tiny", "source": "pypi:tiny=={version}"})
    assert "no version is named" in dry_run(project, code=2).stderr
    assert plan_of(project, "--expect-version=1.6")["source"] == "pypi:tiny==1.6"


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text,
        lambda text: "\ufeff" + text.replace("\n", "\r\n").rstrip(),
        lambda text: text.replace("--- a/", "--- ").replace("+++ b/", "+++ "),
        lambda text: text.replace(" a/", " a/python/").replace(" b/", " b/python/"),
        lambda text: f"From: someone\nSubject: [PATCH] Mend it\n\n---\n{text}-- \n2.39.5\n",
    ],
    ids=["plain", "windows", "no-prefix", "from-the-top", "mail"],
)
def test_a_patch_reaches_the_plan_and_leaves_the_source_clean(tmp_path, saved):
    old, new = REQUIRES.format("old-tool"), REQUIRES.format("new-tool")
    folder = tiny_project(
        tmp_path / "python", {"pyproject.toml": old}, wheel={"patches": "../fix.patch"}
    ).parent
    (tmp_path / "fix.patch").write_bytes(saved(patch_of("pyproject.toml", old, new)).encode())
    commit_all(tmp_path)
    before = snapshot(folder)
    plan = plan_of(folder)
    text = tebuild("wheel", "--dry-run", cwd=folder).stdout
    assert "new-tool" in text and "old-tool" not in text
    assert plan["snapshot"]["dirty"] == "false" and "patch ../fix.patch" in plan["snapshot"]
    assert snapshot(folder) == before


def test_patches_apply_in_order_and_may_add_rename_and_remove(project):
    commit_all(project)
    files = plan_of(project)["snapshot"]["files"]
    git(project, "mv", "notes.txt", "my notes.txt")
    git(project, "rm", "answer.c")
    write_files(project, {"new/one.c": "1\n", "new/two.c": "2\n"})
    git(project, "add", "--all")
    moves = subprocess.check_output(["git", "diff", "--cached", "-M"], cwd=project, text=True)
    git(project, "reset", "--hard")
    write_files(project.parent, {"1.patch": moves, "2.patch": patch_of("my notes.txt", LINES, EDITED)})
    write_release_file(project, wheel={"patches": ["../1.patch", "../2.patch"]})
    assert plan_of(project)["snapshot"]["files"] == files + 1
    write_release_file(project, wheel={"patches": ["../2.patch", "../1.patch"]})
    assert "2.patch: my notes.txt: No such file" in dry_run(project, code=1).stderr


def test_a_patch_that_does_not_apply_names_its_file_and_hunk(project):
    write_release_file(project, wheel={"patches": ["fix.patch"]})
    assert "there is no file fix.patch [missing-patch]" in tebuild("validate", cwd=project, code=1).stdout
    assert "fix.patch does not exist" in dry_run(project, code=1).stderr
    for text in ("Not a patch\n", patch_of("../outside", "", "new\n")):
        write_files(project, {"fix.patch": text})
        assert "fix.patch is not a usable patch" in dry_run(project, code=1).stderr
    (project / "fix.patch").write_text(patch_of("notes.txt", LINES, EDITED))
    write_files(project, {"notes.txt": LINES.replace("line 25", "other")})
    # No engine can be found, so a real run shows that the patch is tried first.
    result = tebuild("wheel", f"--cache={project}.cache", "--remote=x86_64=unix:///none", cwd=project, code=1)
    assert "fix.patch:10: hunk 2 (@@ -22,7 +22,7 @@) does not fit notes.txt" in result.stderr
    write_files(project, {"notes.txt": EDITED})
    assert "has the change already" in dry_run(project, code=1).stderr


@pytest.mark.parametrize(
    ("condition", "holds_for", "not_for"),
    [
        ("<1.10", ["1.9.5", "0.1"], ["1.10.0", "1.10rc1", "2"]),
        ("1.2", ["1.2", "1.2.3", "1.2.0.post1"], ["1.20", "1.3"]),
        (">=1.0,<1.2.0.post2", ["1.0", "1.2.0.post1"], ["0.9", "1.2.0.post2"]),
        (["1.0.0", "2.*"], ["1.0", "2.5"], ["1.1"]),
    ],
)
def test_a_condition_tests_the_version(project, condition, holds_for, not_for):
    write_release_file(project, wheel={"overrides": {"when": {"version": condition}, "env": {"OLD": "1"}}})
    for version in holds_for + not_for:
        assert ("OLD=1" in plan_of(project, "--expect-version", version)["env"]) == (version in holds_for)


def test_the_version_comes_from_the_source_or_its_tag(project):
    write_release_file(project, wheel={"overrides": {"when": {"version": "<2"}, "env": {"OLD": "1"}}})
    tebuild("validate", "--strict", cwd=project)
    write_files(project, {"setup.py": ""})
    git(project, "init")
    commit(project, "v1.0")
    write_files(project, {"pyproject.toml": '[project]\nname = "tiny"\nversion = "1.5"\n'})
    commit(project, "between")
    write_files(project, {"pyproject.toml": ""})
    commit(project, "later")
    is_old = {
        ref: "OLD=1" in plan_of(project, "--ref", ref)["env"] for ref in ("v1.0", "HEAD~2", "HEAD~", "HEAD")
    }
    assert is_old == {"v1.0": True, "HEAD~2": True, "HEAD~": True, "HEAD": False}
    assert "OLD=1" in plan_of(project, "--source=pypi:tiny==1.9")["env"]


def test_an_axis_named_version_wins_and_other_conditions_cannot_test_the_projects(project):
    override = {"when": {"version": "old"}, "env": {"OLD": "1"}}
    write_release_file(project, row={"version": "old"}, wheel={"overrides": override})
    assert "OLD=1" in plan_of(project)["env"]
    write_release_file(project, wheel={"overrides": override})
    assert '"old" is not a version' in dry_run(project, code=1).stderr
    write_release_file(project, runners=[{"when": {"version": "1"}, "value": "big"}])
    assert "in the `when` of a wheel or of an override" in dry_run(project, code=1).stderr
