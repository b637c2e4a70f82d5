"""Real builds of an old tag, with patches."""

import json
import zipfile

from support.engines import HOST
from support.github_server import GitHub
from support.projects import git, patch_of, tiny_project, write_files, write_release_file

BROKEN, MENDED = '#include "gone.h"\nint answer(void) { return 42; }\n', "int answer(void) { return 42; }\n"
# A tool that takes the version from git would call a changed tree dirty.
SETUP = """
import subprocess
from setuptools import Extension, setup
assert not subprocess.check_output(["git", "status", "--porcelain", "--", ":!build", ":!*.egg-info"])
version = subprocess.check_output(["git", "describe", "--tags", "--dirty"], text=True)[1:].strip()
setup(name="tiny", version=version, py_modules=["added"], ext_modules=[Extension("tiny", ["module.c", "answer.c"])])
"""


def test_a_patched_tag_is_published_as_that_tag_and_a_bad_patch_stops_only_its_row(podman, tmp_path):
    tiny_project(tmp_path, {"setup.py": SETUP, "answer.c": BROKEN}).unlink()
    git(tmp_path, "init")
    git(tmp_path, "add", "--all")
    git(tmp_path, "commit", "--message=Before tebuild")
    git(tmp_path, "tag", "v1.0")
    added = "--- /dev/null\n+++ b/added.py\n@@ -0,0 +1 @@\n+ADDED = 1\n"
    (tmp_path / "fix.patch").write_text(patch_of("answer.c", BROKEN, MENDED) + added)
    write_files(tmp_path, {"bad.patch": patch_of("answer.c", "other\n", MENDED), "answer.c": "#error today"})
    overrides = [
        {"when": {"version": "<1.1"}, "patches": ["fix.patch"]},
        {"when": {"flavor": "bad"}, "patches": ["bad.patch"]},
    ]
    tuples = [{"python": "3.12", "arch": HOST, "flavor": ["bad", "good"]}]
    write_release_file(tmp_path, wheel={"local_version": "{flavor}", "overrides": overrides}, tuples=tuples)
    with GitHub() as github:
        github.add_release("v1.0")
        bad, good = podman.wheel("--missing=v1.0", cwd=tmp_path, env=github.env, code=1).values()
        assert "bad.patch:3: hunk 1" in bad["message"] and good["result"] == "built"
        assert zipfile.ZipFile(tmp_path / good["file"]).read("added.py") == b"ADDED = 1\n"
        assert (good["manifest"]["version"], good["manifest"]["source"]["dirty"]) == ("1.0", "false")

        tested = podman.tebuild(
            "test", "--missing=v1.0", f"--id={good['id']}", "--json", cwd=tmp_path, env=github.env
        )
        assert [(each["id"], each["result"]) for each in json.loads(tested.stdout)["targets"]] == [
            (good["id"], "tested")
        ]

        original = (tmp_path / "fix.patch").read_text()
        (tmp_path / "fix.patch").write_text(original.replace("ADDED = 1", "ADDED = 2"))
        refused = podman.tebuild("publish", "--tag=v1.0", cwd=tmp_path, env=github.env, code=1)
        assert "`patches` has changed" in refused.stderr and github.writes() == []
        (tmp_path / "fix.patch").write_text(original)
        named = podman.tebuild("publish", "--tag=v1.0", cwd=tmp_path, env=github.env, code=1).stderr
        assert bad["id"] in named and "other-commit" not in named and "dirty" not in named
        assert good["manifest"]["asset"] in github.names("v1.0")
