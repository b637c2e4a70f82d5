"""A wheel is built from the source as it was when the run began, whatever form the checkout has."""

import os
import shutil
import subprocess
import time
import zipfile

import pytest
from support.engines import require
from support.projects import commit_all, git, only, snapshot, tiny_project, write_files

MAKEFILE = """
libparts.a: first.o second.o prebuilt.o
\trm -f $@ && ar rc $@ $^
second.o: generated.h
generated.h: generated.in
\tcp $< $@
CFLAGS = -fPIC
"""
SETUP_WITH_MAKE = """
import subprocess
from setuptools import Extension, setup
subprocess.check_call("make")
setup(name="tiny", version="1.0", packages=["dist", "csrc"], package_data={"csrc": ["*.dat"]},
      ext_modules=[Extension("tiny", ["module.c", "answer.c"], extra_objects=["libparts.a"])])
"""


def members_of(outcome):
    with zipfile.ZipFile(outcome["file"]) as wheel:
        return {name: wheel.read(name) for name in wheel.namelist() if ".dist-info/" not in name}


@pytest.mark.parametrize("in_git", [False, True])
def test_leftovers_never_stand_in_for_a_compile_and_inputs_stay(podman, tmp_path, in_git):
    files = {
        "Makefile": MAKEFILE,
        "setup.py": SETUP_WITH_MAKE,
        "answer.c": "int first(void), second(void), prebuilt(void);\n"
        "int answer(void) { return first() + second() + prebuilt(); }\n",
        "first.c": "int first(void) { return 1; }\n",
        "second.c": '#include "generated.h"\nint second(void) { return SECOND; }\n',
        "generated.in": "#define SECOND 10\n",
        "prebuilt.c": "int prebuilt(void) { return 300; }\n",
        "dist/__init__.py": "import tiny\nassert tiny.answer() == 322, tiny.answer()\n",
        "csrc/__init__.py": "",
        "csrc/CMakeCache.txt": "",
        "data/table": "1 2 3",
    }
    file = tiny_project(tmp_path, files, wheel={"test": {"imports": ["dist"]}})
    os.symlink(tmp_path / "data/table", tmp_path / "csrc/table.dat")
    subprocess.run(["make", "--silent", "first.o", "prebuilt.o"], cwd=tmp_path, check=True)
    (tmp_path / "prebuilt.c").unlink()
    if in_git:
        commit_all(tmp_path)
    subprocess.run(["make", "--silent"], cwd=tmp_path, check=True)
    write_files(
        tmp_path, {"first.c": "int first(void) { return 2; }\n", "generated.in": "#define SECOND 20\n"}
    )
    for leftover in ("first.o", "second.o", "libparts.a"):
        os.utime(tmp_path / leftover, (time.time() + 60,) * 2)
    built = f"build/lib.linux-{os.uname().machine}-cpython-312"
    module = f"tiny.cpython-312-{os.uname().machine}-linux-gnu.so"
    write_files(tmp_path, {f"{built}/{module}": "stale", f"{built}/removed.py": ""})

    members = members_of(only(podman.wheel(file, "--out", tmp_path / "dist")))
    assert sorted(members) == ["csrc/__init__.py", "csrc/table.dat", "dist/__init__.py", module]
    assert members["csrc/table.dat"] == b"1 2 3"
    assert only(podman.wheel(file, "--out", tmp_path / "dist"))["result"] == "unchanged"


PYPROJECT_WITH_SCM = """
[build-system]
requires = ["setuptools", "setuptools-scm"]
[project]
name = "tiny"
dynamic = ["version"]
[tool.setuptools_scm]
root = "../.."
"""
SETUP_WITH_GIT = """
import subprocess
from setuptools import Extension, setup
subprocess.check_call(["git", "submodule", "update", "--init", "--recursive"])
subprocess.check_call(["git", "diff-index", "--exit-code", "HEAD"])
setup(packages=["data"], package_data={"data": ["*"]}, ext_modules=[Extension("tiny", ["module.c", "answer.c"])])
"""


def test_every_form_of_checkout_gives_the_wheel_of_a_plain_clone(podman, tmp_path):
    require(shutil.which("git-lfs"), "git-lfs")
    library, origin = tmp_path / "library", tmp_path / "origin"
    write_files(library, {"answer.h": "#define ANSWER 42\n"})
    commit_all(library)
    files = {
        "pyproject.toml": PYPROJECT_WITH_SCM,
        "setup.py": SETUP_WITH_GIT,
        "answer.c": '#include "vendor/answer.h"\nint answer(void) { return ANSWER; }\n',
        "data/__init__.py": "",
        "data/k.bin": "kept in LFS",
        "docs/index.md": "",
    }
    project = {"name": "tiny", "exclude": ["tests/vendor", "docs"]}
    tiny_project(origin / "src/python", files, project=project, wheel={"test": {}})
    write_files(origin, {"NOTICE": "outside", "README": "", ".gitattributes": "*.bin filter=lfs -text\n"})
    os.symlink("../../../NOTICE", origin / "src/python/data/NOTICE")
    git(origin, "init")
    git(origin, "lfs", "install", "--local")
    for path in ("vendor", "tests/vendor"):
        git(origin, "submodule", "add", library, f"src/python/{path}")
    commit_all(origin)
    git(origin, "tag", "v1.2.0.dev0")

    def build(checkout):
        return only(podman.wheel(checkout / "src/python/tebuild.yaml", "--out", f"{checkout}-out"))

    # A sparse worktree of a clone that borrows its objects, with one of its two submodules.
    clone, worktree = tmp_path / "clone", tmp_path / "worktree"
    git(tmp_path, "clone", "--shared", "--no-checkout", origin, clone)
    git(clone, "lfs", "install", "--local")
    git(clone, "worktree", "add", "--detach", worktree)
    git(worktree, "sparse-checkout", "set", "--no-cone", "/*", "!/src/python/data/")
    git(worktree, "submodule", "update", "--init", "src/python/vendor")
    assert not (worktree / "src/python/data").exists()
    assert build(worktree)["manifest"]["version"] == "1.2.0.dev0"

    for checkout in (origin, worktree):
        git(checkout, "tag", "--annotate", "--message=Release", "v1.2.0")
    before = snapshot(worktree)
    outcome = build(worktree)
    assert (outcome["result"], outcome["manifest"]["version"]) == ("built", "1.2.0")
    assert outcome["manifest"]["source"]["dirty"] == "false"
    members = members_of(outcome)
    assert (members["data/k.bin"], members["data/NOTICE"]) == (b"kept in LFS", b"outside")
    assert build(worktree)["result"] == "unchanged" and snapshot(worktree) == before
    assert build(origin)["manifest"]["sha256"] == outcome["manifest"]["sha256"]


def test_git_in_the_container_sees_the_changes_and_none_of_the_settings(podman, tmp_path):
    origin, clone = tmp_path / "origin", tmp_path / "clone"
    tiny_project(origin, {"deleted": "", "edited": "first", "crlf": "a\n"})
    commit_all(origin)
    git(origin, "commit", "--allow-empty", "--message=Second")
    git(origin, "tag", "v1")
    write_files(origin, {"edited": "second"})
    git(origin, "commit", "--all", "--message=Third")
    git(origin, "branch", "--move", "release/1")
    git(origin, "config", "uploadpack.allowFilter", "true")
    git(
        tmp_path,
        "clone",
        "--depth=2",
        "--filter=tree:0",
        "--config=core.autocrlf=true",
        origin.as_uri(),
        clone,
    )
    git(clone, "config", "http.extraHeader", "Authorization: hunter2")
    git(clone, "remote", "set-url", "origin", "http://me:hunter2@127.0.0.1:9/tiny.git")
    write_files(clone, {"edited": "third", "added": "", "untracked": ""})
    (clone / "deleted").unlink()
    git(clone, "add", "added")
    script = """git status --porcelain; git describe --tags --abbrev=0 --dirty; git branch --show-current
        git rev-list --count HEAD; git remote get-url origin; ! grep -r hunter2 ."""
    assert podman.tebuild("shell", clone / "tebuild.yaml", "-c", script).stdout.splitlines() == [
        "A  added",
        " D deleted",
        " M edited",
        "?? untracked",
        "v1-dirty",
        "release/1",
        "2",
        "http://127.0.0.1:9/tiny.git",
    ]


def test_an_edit_just_after_the_start_is_built_by_the_next_run(podman, tmp_path):
    prelude = "import functools; setup = functools.partial(setup, py_modules=['value'])"
    file = tiny_project(tmp_path / "project", {"value.py": "old\n"}, prelude, wheel={"test": {}})
    engine = f'#!/bin/sh\necho new > {file.parent}/value.py\nexec {shutil.which("podman")} "$@"\n'
    write_files(tmp_path, {"bin/podman": engine})
    os.chmod(tmp_path / "bin/podman", 0o755)
    options = [file, "--out", tmp_path / "out"]
    first = only(podman.wheel(*options, env={"PATH": f"{tmp_path}/bin:{os.environ['PATH']}"}))
    assert members_of(first)["value.py"] == b"old\n"
    second = only(podman.wheel(*options))
    assert (second["result"], members_of(second)["value.py"]) == ("built", b"new\n")


GENERATING_MAKEFILE = """
kernel.h: kernel.cu
\tcp $< $@
committed.h: a/pick.h kernel.in
\tfalse
"""


@pytest.mark.parametrize("state", ["no git", "untracked", "tracked", "committed later"])
def test_make_and_gcc_see_the_source_as_on_the_host(podman, tmp_path, state):
    pick = '#pragma once\n#include "value.h"\n'
    files = {
        "Makefile": GENERATING_MAKEFILE,
        "kernel.cu": "#define KERNEL 1\n",
        "a/pick.h": pick,
        "b/pick.h": pick,
    }
    files |= {"a/value.h": "#define A 10\n", "b/value.h": "#define B 300\n", "kernel.in": ""}
    files["sum.c"] = '#include "kernel.h"\n#include "a/pick.h"\n#include "b/pick.h"\nKERNEL + A + B\n'
    file = tiny_project(tmp_path, files | {"committed.h": "made by a tool that is not here"})
    os.utime(tmp_path / "b/pick.h", (1e9, 1e9))
    os.utime(tmp_path / "committed.h", (time.time() + 1,) * 2)
    if state in ("untracked", "committed later"):
        commit_all(tmp_path)
    write_files(tmp_path, {"kernel.h": files["kernel.cu"]})
    if state == "tracked":
        commit_all(tmp_path)
    write_files(tmp_path, {"kernel.cu": "#define KERNEL 2\n"})
    os.utime(tmp_path / "kernel.cu", (time.time() + 5,) * 2)
    if state == "committed later":
        git(tmp_path, "commit", "--all", "--message=Edit")
    script = "make --silent kernel.h committed.h >&2 && gcc -E -P sum.c"
    assert podman.tebuild("shell", file, "-c", script).stdout.strip() == "2 + 10 + 300"


def test_a_build_removes_only_what_an_earlier_one_wrote(podman, tmp_path):
    file = tiny_project(tmp_path)
    options = (file, "--no-smoke-test", "--out", tmp_path)
    first = only(podman.wheel(*options))
    folder = tmp_path / first["id"]
    own = set(os.listdir(folder)) - {os.path.basename(first["file"])}
    mine = ["weights.tar.gz", "other-1-py3-none-any.whl", "download.part", "timings.html", "rejected/a.whl"]
    write_files(folder, dict.fromkeys(mine, "mine"))
    (tmp_path / "setup.py").write_text((tmp_path / "setup.py").read_text().replace("1.0", "2.0"))
    second = only(podman.wheel(*options))
    left = {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()}
    assert left == {*mine, *own, os.path.basename(second["file"])} and second["file"] != first["file"]
    write_files(folder, {"build.log": "mine"})
    assert "which tebuild did not write" in only(podman.wheel(*options, "--rebuild", code=1))["message"]
    assert (folder / "build.log").read_text() == "mine"
