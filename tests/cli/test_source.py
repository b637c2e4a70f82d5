"""What a snapshot of the source takes, leaves out and refuses, as `wheel --dry-run` tells it."""

import io
import json
import os
import shutil
import tarfile
import zipfile

import pytest
from support import tebuild
from support.engines import require
from support.projects import commit_all, git, tiny_project, write_files, write_release_file

LFS_POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 12\n"


@pytest.fixture
def project(tmp_path):
    return tiny_project(tmp_path / "project").parent


def dry_run(folder, *options, env=None, code=0):
    return tebuild("wheel", "--dry-run", f"--cache={folder}.cache", *options, cwd=folder, env=env, code=code)


def snapshot_of(folder, *options, env=None):
    (source,) = json.loads(dry_run(folder, "--json", *options, env=env).stdout)["sources"]
    return source


def left_out(folder, *options):
    return {entry["path"]: entry["reason"] for entry in snapshot_of(folder, *options)["left_out"]}


def refusal(folder, *options):
    return dry_run(folder, *options, code=1).stderr


def exclude(folder, *patterns):
    write_release_file(folder, project={"name": "tiny", "exclude": patterns})


def add_submodule(folder, path):
    library = folder.parent / "library"
    write_files(library, {"library.h": ""})
    commit_all(library)
    git(folder, "submodule", "add", library, path)
    git(folder, "commit", "--message=Add a submodule")


@pytest.mark.parametrize("kind", ["plain", "untracked", "tracked"])
def test_leftovers_are_left_out_unless_they_are_tracked(project, kind):
    if kind == "untracked":
        commit_all(project)
    leftovers = {
        "build/lib.linux-x86_64-cpython-312": "/tiny.so",
        "build/temp.linux-x86_64-cpython-312": "/answer.o",
        "build/lib": "/gone.py",
        "csrc/CMakeCache.txt": "",
        "csrc/CMakeFiles": "/a.o",
        "tiny.egg-info": "/SOURCES.txt",
        "env": "/pyvenv.cfg",
        "dist": "/old.whl",
    }
    kept = ["csrc/kernel.cu", "build/libinput.a", "vendor/build/lib/libinput.a", "vendor/dist/a.py"]
    write_files(project, dict.fromkeys([*kept, *map("".join, leftovers.items())], ""))
    if kind == "tracked":
        commit_all(project)
    assert set(left_out(project)) == (set() if kind == "tracked" else set(leftovers))


def test_a_package_named_dist_stays_beside_the_output(project):
    write_files(project, {"dist/__init__.py": "", "dist/new.py": "", "dist/ext-old/build.log": ""})
    assert left_out(project) == {"dist/ext-old": "tebuild's output"}


def test_only_tebuilds_own_files_are_left_out_of_a_folder_that_it_shares(project):
    own = {"meta/build.log": "==> image", "meta/a.whl": "", "meta/.tebuild-files": "a.whl\n"}
    others = dict.fromkeys(
        ["meta/weights.tar.gz", "web/build.log", "web/manifest.json", "ccache/inputs.c"], "{}"
    )
    write_files(project, own | others)
    assert set(left_out(project, "--out=.")) == set(own)


def test_every_cache_folder_is_left_out(project):
    write_files(
        project, {"one/ccache/0/0/entry": "", "one/setup.log": "==> image", "two/ccache/inputs/0": ""}
    )
    write_files(project, {"two/mine.c": ""})
    (project / "one/tebuild-scratch").mkdir()
    assert left_out(project) == {"one": "tebuild's cache", "two/ccache": "tebuild's cache"}


def test_the_plan_says_what_is_left_out_and_why(project):
    write_files(project, {".gitignore": "secret/\n", "secret/key": "", "docs/a/b.png": "", "docs/a/b.md": ""})
    exclude(project, "./docs/**/*.png")
    commit_all(project)
    assert left_out(project) == {"secret": "ignored by git", "docs/a/b.png": "listed in `project.exclude`"}
    assert "secret: ignored by git" in dry_run(project).stdout
    assert snapshot_of(project)["dirty"] == "false"


@pytest.mark.parametrize("pattern", ["/etc", "../other", ".", "!keep", ""])
def test_an_excluded_path_must_be_inside_the_source(project, pattern):
    exclude(project, pattern)
    assert "is not a path inside the source" in tebuild("validate", cwd=project, code=1).stdout


def test_every_form_of_checkout_has_the_digest_of_a_plain_clone(project, tmp_path):
    write_files(
        project, {"data/table.txt": "1", "data/more/.gitattributes": "* eol=crlf", "data/more/a": "\n"}
    )
    os.symlink("table.txt", project / "data/link")
    commit_all(project)
    git(project, "commit", "--allow-empty", "--message=More")
    git(project, "tag", "v1")
    git(project, "config", "uploadpack.allowFilter", "true")
    forms = {
        "plain": [],
        "shared": ["--shared"],
        "shallow": ["--depth=1"],
        "sparse": ["--sparse"],
        "partial": ["--sparse", "--filter=blob:none"],
        "no links or modes": ["--config=core.symlinks=false", "--config=core.fileMode=false"],
        "apart": [f"--separate-git-dir={tmp_path}/apart.git"],
    }
    for name, options in forms.items():
        git(tmp_path, "clone", *options, project if name == "shared" else project.as_uri(), name)
    git(project, "worktree", "add", tmp_path / "worktree")
    assert not (tmp_path / "sparse/data").exists()
    snapshots = {name: snapshot_of(tmp_path / name) for name in [*forms, "worktree"]}
    hook = {"GIT_DIR": tmp_path / "none", "GIT_INDEX_FILE": tmp_path / "index"}
    snapshots["in a hook"] = snapshot_of(tmp_path / "sparse", env=hook)
    plain = snapshots["plain"]
    assert plain["revision"].endswith(" (v1)") and plain["dirty"] == "false"
    for name, snapshot in snapshots.items():
        assert [snapshot[key] for key in ("digest", "revision", "dirty")] == [
            plain[key] for key in ("digest", "revision", "dirty")
        ], name


def hide_an_edit(folder, flag):
    git(folder, "update-index", flag, "answer.c")
    assert snapshot_of(folder)["dirty"] == "false"
    write_files(folder, {"answer.c": ""})


CHANGES = {
    "edit": lambda folder: write_files(folder, {"answer.c": ""}),
    "new file": lambda folder: write_files(folder, {"new.c": ""}),
    "deletion": lambda folder: (folder / "answer.c").unlink(),
    "staged rename": lambda folder: git(folder, "mv", "answer.c", "other.c"),
    "mode": lambda folder: (folder / "answer.c").chmod(0o755),
    "edit in a submodule": lambda folder: write_files(folder, {"vendor/library.h": "1"}),
    "commit in a submodule": lambda folder: git(
        folder / "vendor", "commit", "--allow-empty", "--message=More"
    ),
    "untracked checkout": lambda folder: git(folder, "clone", "../library", "other"),
    "assume-unchanged": lambda folder: hide_an_edit(folder, "--assume-unchanged"),
    "skip-worktree": lambda folder: hide_an_edit(folder, "--skip-worktree"),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_makes_the_tree_dirty(project, change):
    commit_all(project)
    add_submodule(project, "vendor")
    before = snapshot_of(project)
    CHANGES[change](project)
    after = snapshot_of(project)
    assert (before["dirty"], after["dirty"]) == ("false", "true")
    assert before["digest"] != after["digest"] and before["revision"] == after["revision"]


def test_without_a_commit_dirty_is_not_known(project):
    assert "dirty" not in snapshot_of(project)
    git(project, "init")
    assert "dirty" not in snapshot_of(project) and snapshot_of(project)["revision"] == ""


def test_an_unfetched_submodule_is_named_and_can_be_left_out(project):
    commit_all(project)
    add_submodule(project, "tests/vendor")
    git(project, "submodule", "deinit", "--force", "tests/vendor")
    write_files(project, {"tests/vendor/stray": "", "tests/vendor/another": ""})
    message = refusal(project)
    assert "tests/vendor is not checked out" in message and "add tests/vendor to `project.exclude`" in message
    for pattern in ("tests/vendor/", "tests"):
        exclude(project, pattern)
        assert list(left_out(project)) == [pattern.rstrip("/")]


def test_an_lfs_pointer_is_refused(project):
    write_files(project, {"kernels/k.cubin": LFS_POINTER, "README": "It starts with:\n" + LFS_POINTER})
    message = refusal(project)
    assert "instead of these files: kernels/k.cubin\n" in message and "git lfs pull" in message
    exclude(project, "kernels")
    dry_run(project)


@pytest.mark.parametrize("in_git", [False, True])
@pytest.mark.parametrize("target", ["../outside", "../outside/table", "{tmp}/outside", "self/../outside"])
def test_a_link_that_leaves_the_source_is_refused(project, tmp_path, target, in_git):
    write_files(tmp_path, {"outside/table": ""})
    os.symlink(".", project / "self")
    os.symlink("/nowhere", project / "dangling")
    os.symlink("loop", project / "loop")
    os.symlink(target.format(tmp=tmp_path), project / "data")
    if in_git:
        commit_all(project)
    assert f"the link {project}/data leaves the source" in refusal(project)
    exclude(project, "data")
    dry_run(project)


def test_a_link_to_an_ignored_file_is_reported(project, tmp_path):
    write_files(tmp_path, {".gitignore": "*.bin\n", "project/inside.bin": "", "outside.bin": ""})
    os.symlink("inside.bin", project / "first")
    commit_all(tmp_path)
    assert "warning: the link first leads to inside.bin" in dry_run(project).stderr
    os.symlink("../outside.bin", project / "second")
    assert "second leaves the source" in refusal(project)


def test_a_checkout_of_another_user_is_refused_until_git_trusts_it(project, tmp_path):
    require(os.getuid() == 0, "root")
    write_files(project, {".gitignore": "secret\n", "secret": ""})
    commit_all(project)
    os.chown(project, 12345, 12345)
    env = {"GIT_CONFIG_GLOBAL": tmp_path / "config", "GIT_CONFIG_NOSYSTEM": 1}
    assert f"safe.directory {project}`" in dry_run(project, env=env, code=1).stderr
    write_files(tmp_path, {"config": f"[safe]\ndirectory = {project}\n"})
    assert [entry["path"] for entry in snapshot_of(project, env=env)["left_out"]] == ["secret"]


def test_a_checkout_that_git_cannot_read_is_a_plain_folder_only_on_request(project, tmp_path):
    commit_all(project)
    assert "git is not on PATH" in dry_run(project, env={"PATH": tmp_path}, code=3).stderr
    shutil.rmtree(project / ".git")
    write_files(project, {".git": "gitdir: /moved/away\n"})
    assert ".git is not a usable git repository" in refusal(project)
    exclude(project, ".git")
    assert list(left_out(project)) == [".git"]


def test_a_shallow_clone_warns_if_it_hides_the_tag_that_gives_the_version(project, tmp_path):
    commit_all(project)
    git(project, "tag", "v1")
    git(project, "commit", "--allow-empty", "--message=More")
    git(tmp_path, "clone", "--depth=1", project.as_uri(), "clone")
    clone = tmp_path / "clone"
    assert dry_run(clone).stderr == ""
    write_files(clone, {"pyproject.toml": '[build-system]\nrequires = ["setuptools_scm"]\n'})
    assert dry_run(clone).stderr.count("no tag in reach") == 1
    git(clone, "fetch", "--deepen=1", "--tags")
    assert dry_run(clone).stderr == ""


@pytest.mark.parametrize("archive_format", ["gztar", "bztar", "xztar", "tar", "zip"])
@pytest.mark.parametrize("top", ["project", "."])
def test_an_sdist_is_unpacked(project, tmp_path, archive_format, top):
    write_files(project, {"PKG-INFO": "Version: 3.1\n", "grüße/名前.txt": "text"})
    sdist = shutil.make_archive(tmp_path / "sdist", archive_format, project if top == "." else tmp_path, top)
    assert "tiny-3.1-" in dry_run(project, "--source", sdist).stdout
    assert [file.read_text() for file in tmp_path.glob("*.cache/*/*/grüße/名前.txt")] == ["text"]


@pytest.mark.parametrize(
    "members",
    [
        [("a/../../../../outside/file", tarfile.REGTYPE, "")],
        [("{outside}/file", tarfile.REGTYPE, "")],
        [("a/link", tarfile.SYMTYPE, "{outside}"), ("a/link/file", tarfile.REGTYPE, "")],
        [("a/file", tarfile.LNKTYPE, "{outside}/kept")],
        [("a/link", tarfile.SYMTYPE, "{outside}"), ("a/file", tarfile.LNKTYPE, "a/link/kept")],
        [("a/pipe", tarfile.FIFOTYPE, "")],
    ],
)
def test_no_member_of_an_sdist_lands_outside_its_folder(project, tmp_path, members):
    outside = tmp_path / "outside"
    write_files(outside, {"kept": ""})
    with tarfile.open(tmp_path / "sdist.tar.gz", "w:gz") as sdist:
        for name, kind, target in members:
            member = tarfile.TarInfo(name.format(outside=outside))
            member.type, member.linkname = kind, target.format(outside=outside)
            sdist.addfile(member, io.BytesIO())
    assert "cannot unpack" in refusal(project, "--source", tmp_path / "sdist.tar.gz")
    assert os.listdir(outside) == ["kept"] and not any(tmp_path.glob("*.cache/*/*"))


def test_a_damaged_sdist_is_refused(project, tmp_path):
    with zipfile.ZipFile(tmp_path / "flipped.zip", "w") as archive:
        archive.writestr("a/setup.py", "original")
    whole = (tmp_path / "flipped.zip").read_bytes()
    (tmp_path / "flipped.zip").write_bytes(whole.replace(b"original", b"modified"))
    (project / "data").write_bytes(bytes(range(256)) * 1000)
    short = shutil.make_archive(tmp_path / "short", "gztar", tmp_path, "project")
    os.truncate(short, os.path.getsize(short) // 2)
    for file in (tmp_path / "flipped.zip", short, project / "answer.c"):
        assert f"cannot unpack {file}" in refusal(project, "--source", file)


def test_every_absent_submodule_is_named_at_once(project):
    commit_all(project)
    add_submodule(project, "a")
    for path in ("b", "vendor/c"):
        git(project, "submodule", "add", project.parent / "library", path)
    git(project, "commit", "--message=Add two more")
    git(project, "submodule", "deinit", "--force", "--all")
    assert "add a, b, vendor/c to `project.exclude`" in refusal(project)
