"""Docker, a remote engine, Podman under Docker's name, and an unprivileged user."""

import json
import os
import pwd
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from support import TEBUILD, clean_environment, engines
from support.engines import BASE_IMAGE, HOST
from support.faults import STALL, assert_failed_cleanly, wait_for_log
from support.projects import checks_of, only, tiny_project, write_files


@pytest.fixture(scope="module")
def hidden(tmp_path_factory):
    """A folder that the Docker daemon cannot see."""
    return tmp_path_factory.mktemp("hidden")


@pytest.fixture(scope="module")
def dockerd(podman, hidden):
    with engines.docker_daemon(podman, hidden) as daemon:
        yield daemon


@pytest.fixture
def nobodys_folder():
    nobody = pwd.getpwnam("nobody")
    with tempfile.TemporaryDirectory() as folder:
        os.chown(folder, nobody.pw_uid, nobody.pw_gid)
        shutil.copy(TEBUILD, folder)
        yield Path(folder), nobody


def test_a_remote_engine_needs_no_shared_folder(dockerd, hidden):
    file = tiny_project(hidden / "project")
    options = ["--out", hidden / "out", "--cache", hidden / "cache", f"--remote={HOST}={dockerd.url}"]
    outcome = only(dockerd.engine.wheel(file, *options, env={"DOCKER_HOST": f"unix://{hidden}/no.sock"}))
    assert checks_of(outcome) == {"verify": "passed", "smoke-test": "passed"}
    assert outcome["manifest"]["tools"]["engine"].startswith("docker ")
    assert "cannot see the cache folder" in Path(outcome["file"]).with_name("build.log").read_text()


def test_all_that_rootful_docker_leaves_belongs_to_the_caller(dockerd, nobodys_folder):
    folder, nobody = nobodys_folder
    file = tiny_project(folder / "project")
    options = {
        "user": nobody.pw_uid,
        "group": nobody.pw_gid,
        "extra_groups": [dockerd.socket.stat().st_gid],
        "capture_output": True,
        "text": True,
        "env": clean_environment({**dockerd.engine.env, "HOME": folder, "TEBUILD_CACHE": folder / "cache"}),
    }
    command = [folder / TEBUILD.name, "wheel", file, "--out", folder / "out"]
    built = subprocess.run(command, **options)
    assert built.returncode == 0, built.stderr
    write_files(file.parent, {"answer.c": "#error broken\n"})
    assert subprocess.run(command, **options).returncode == 1
    left = [*(folder / "out").rglob("*"), *(folder / "cache").rglob("*")]
    assert any(path.parent.name == "slots" for path in left)
    assert {path.stat().st_uid for path in left} == {nobody.pw_uid}


def test_the_engine_goes_away(dockerd, tmp_path):
    file = tiny_project(tmp_path / "project", prelude=STALL, wheel={"test": {}})
    run = dockerd.engine.start("wheel", "--json", file, "--out", tmp_path / "out", "--run-arg=--env=STALL=1")
    wait_for_log(tmp_path / "out", "stalling")
    dockerd.stop()
    try:
        (outcome,) = json.loads(run.communicate()[0])["targets"]
    finally:
        dockerd.start()
    assert run.returncode == 3
    assert_failed_cleanly(outcome, "engine error", "stalling")
    assert only(dockerd.engine.wheel(file, "--out", tmp_path / "out"))["result"] == "built"
    assert dockerd.engine.containers_of(run) == []


def test_docker_may_be_podmans_shim(podman, tmp_path):
    write_files(
        tmp_path, {"bin/docker": '#!/bin/sh\necho "Emulate Docker CLI using podman." >&2\nexec podman "$@"\n'}
    )
    (tmp_path / "bin/docker").chmod(0o755)
    env = {"PATH": f"{tmp_path}/bin:{os.environ['PATH']}", "TEBUILD_ENGINE": "docker"}
    outcome = only(
        podman.wheel(
            tiny_project(tmp_path / "project"), "--out", tmp_path / "out", "--no-smoke-test", env=env
        )
    )
    assert outcome["manifest"]["tools"]["engine"].startswith("podman ")


def test_without_a_base_image_the_error_says_how_to_make_one(tmp_path):
    empty = engines.podman("podman-empty")
    outcome = empty.tebuild("wheel", tiny_project(tmp_path / "project"), "--out", tmp_path / "out", code=3)
    assert "tebuild image bootstrap" in outcome.stderr


def test_prune_removes_only_what_tebuild_made(podman):
    scratch = engines.podman("podman-prune")
    engines.copy_image(BASE_IMAGE, podman, scratch)
    try:
        for name in ("localhost/tebuild-tools:old", "localhost/mine:1"):
            scratch.call("tag", BASE_IMAGE, name)
        for name in ("tebuild-packages", "mine"):
            scratch.call("volume", "create", name)
        scratch.tebuild("image", "prune")
        assert set(scratch.call("images", "--format={{.Repository}}:{{.Tag}}").split()) == {
            BASE_IMAGE,
            "localhost/mine:1",
        }
        assert scratch.call("volume", "ls", "--quiet").split() == ["mine"]
    finally:
        scratch.call("volume", "rm", "--all")
        scratch.call("rmi", "--all", "--force")
