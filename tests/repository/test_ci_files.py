"""This repository's own workflows, action, Dockerfiles and pre-commit hooks."""

import os
import subprocess

import yaml
from support import ROOT, TEBUILD, clean_environment, tebuild
from support.actions_runner import UNKNOWN_QUEUE
from support.built_release import write_project


def run(*command, cwd=ROOT, code=0, env=None):
    result = subprocess.run(command, cwd=cwd, capture_output=True, text=True, env=clean_environment(env))
    assert result.returncode == code, result.stdout + result.stderr
    return result.stdout


def test_actionlint_and_zizmor_find_nothing():
    workflows = sorted(ROOT.glob(".github/workflows/*.yml"))
    run("actionlint", "-ignore", UNKNOWN_QUEUE, *workflows)
    run("zizmor", "--offline", "--strict-collection", "action.yml", *workflows)


def test_hadolint_finds_nothing():
    run("hadolint", *ROOT.glob("docker/**/*Dockerfile*"))


def test_the_generated_workflow_is_current():
    assert "is up to date" in tebuild("workflow", "--check", cwd=ROOT).stderr


def test_the_hooks_block_a_bad_file_and_a_stale_workflow(tmp_path):
    """With this build on PATH. tests/release/test_install.py lets pre-commit compile tebuild itself."""
    hooks = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    config = {"repos": [{"repo": "local", "hooks": [hook | {"language": "system"} for hook in hooks]}]}
    project = write_project(tmp_path / "project")
    (project / ".pre-commit-config.yaml").write_text(yaml.safe_dump(config))
    env = {"PATH": f"{TEBUILD.parent}:{os.environ['PATH']}", "PRE_COMMIT_HOME": tmp_path / "home"}
    run("git", "init", "-q", cwd=project)
    tebuild("workflow", "--install=./install", cwd=project)
    run("git", "add", ".", cwd=project)
    assert run("pre-commit", "run", "--all-files", cwd=project, env=env).count("Passed") == 2
    write_project(project, python="3.9", more="  docs: {}\n")
    report = run("pre-commit", "run", "--all-files", cwd=project, env=env, code=1)
    assert report.count("Failed") == 2 and "[stale-workflow]" in report and "tebuild.yaml:" in report
