"""The git index that the agent makes for its copy of the source."""

import os

import pytest
from support.projects import write_files

from agent import protocol, source


def git(*arguments):
    return source.git(
        source.PROJECT, "-c", "user.name=a", "-c", "user.email=a@example.org", *arguments
    ).decode()


@pytest.fixture
def project(container):
    source.PROJECT.mkdir()
    git("init", "--template=")
    (protocol.ROOT / "repositories").write_bytes(bytes(source.PROJECT) + b"\0")
    return source.PROJECT


def test_git_sees_the_changes_of_the_host_and_no_others(project):
    write_files(project, dict.fromkeys(["same", "edited", "deleted", "left out", "filtered"], "old"))
    git("add", ".")
    git("commit", "--message=first")
    for name in (".git/index", "deleted", "left out"):
        (project / name).unlink()
    write_files(project, dict.fromkeys(["edited", "filtered", "added"], "new"))
    write_files(project, {".git/tebuild-changed": "edited\0deleted\0added\0added and left out"})
    os.environ["GIT_DIR"] = "a recipe's own"
    source.complete_repositories()
    assert git("status", "--porcelain").splitlines() == ["A  added", " D deleted", " M edited"]


def test_a_repository_needs_no_commit(project):
    write_files(project, {"a": "", ".git/tebuild-changed": "a"})
    source.complete_repositories()
    assert git("ls-files") == "a\n"


def test_a_failure_of_git_names_the_command_and_gives_its_reason(project):
    write_files(project, {".git/tebuild-changed": "", ".git/config": "[broken"})
    with pytest.raises(
        protocol.Failure, match="`git rev-list` failed in the copy of the source .* bad config"
    ):
        source.complete_repositories()
