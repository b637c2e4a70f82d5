"""The life of a release on a hosted runner: a rehearsal, the release, and one more extension."""

import json

from support import tebuild
from support.actions_runner import INSTALL, lint, on_hosted_runner
from support.engines import HOST
from support.github_server import GitHub
from support.projects import commit_all, git
from support.split_project import split_project

TAG = "v1.0"


def ran(jobs):
    return [name for name, result in jobs.items() if result == "success"]


def test_a_rehearsal_a_release_and_a_dispatch(hosted, pypi, tmp_path):
    split_project(tmp_path, core={"slices": 2})
    git(tmp_path, "init")
    tebuild("workflow", INSTALL, "--rehearse=pull-request", cwd=tmp_path)
    lint(tmp_path)
    commit_all(tmp_path)
    git(tmp_path, "tag", TAG)
    with GitHub() as github:
        github.add_release(TAG)
        github.commits[TAG] = (tmp_path / ".git/refs/tags" / TAG).read_text().strip()
        runner = on_hosted_runner(hosted, tmp_path, github, pypi.env)

        jobs = runner.play("pull_request", event={"pull_request": {"number": 1}})
        assert "failure" not in jobs.values() and jobs["publish"] == "skipped", runner.log
        files = [file for folder in runner.artifacts.values() for file in folder.rglob("split*")]
        assert [file.suffix for file in files] == [".rehearsed"] * 4
        assert github.writes() == [] and pypi.uploads == []

        jobs = runner.play("release", event={"release": {"tag_name": TAG}})
        assert set(jobs.values()) == {"success"}, runner.log
        core = f"split_core-1.0-py3-none-manylinux_2_28_{HOST}.whl"
        assert pypi.uploads == [core, "split-1.0-py3-none-any.whl", "split_ext-1.0.tar.gz"]
        assert "reused" in next(run.log for run in runner.runs if run.job == "build-sdist")
        (extension,) = [folder for name, folder in runner.artifacts.items() if name.startswith("wheel-ext")]
        assert len(list(extension.rglob("*.whl"))) == 1

        jobs = runner.play("workflow_dispatch", {"tag": TAG, "python": "3.13"})
        assert "failure" not in jobs.values(), runner.log
        assert ran(jobs) == ["plan", "build-ext", "costs", "publish", "check"]
        assets = [
            f"split_ext-1.0+torch2.11-{python}-{python}-linux_{HOST}.whl" for python in ("cp312", "cp313")
        ]
        assert (
            github.names(TAG) == ["SHA256SUMS", *assets, "tebuild-manifest.json"] and len(pypi.uploads) == 3
        )
        recorded = json.loads(github.asset(TAG, "tebuild-manifest.json").path.read_text())
        assert len(recorded["wheels"]) == 2 and len(recorded["pypi"]) == 3
