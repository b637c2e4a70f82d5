"""Docker, a remote engine, Podman under Docker's name, and an unprivileged user."""

import json
import os
from pathlib import Path

import pytest
from support import engines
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


def test_a_remote_engine_needs_no_shared_folder(dockerd, hidden):
    file = tiny_project(hidden / "project")
    options = ["--out", hidden / "out", "--cache", hidden / "cache", f"--remote={HOST}={dockerd.url}"]
    outcome = only(dockerd.engine.wheel(file, *options, env={"DOCKER_HOST": f"unix://{hidden}/no.sock"}))
    assert checks_of(outcome) == {"verify": "passed", "smoke-test": "passed"}
    assert outcome["manifest"]["tools"]["engine"].startswith("docker ")
    assert "cannot see the cache folder" in Path(outcome["file"]).with_name("build.log").read_text()


def test_a_hosted_runners_build_is_as_roots_and_all_that_it_leaves_is_the_callers(dockerd):
    with engines.hosted_runner(dockerd) as caller:
        prelude = "import getpass, os\ngetpass.getuser()\nos.umask(0o077)"
        hook = ["sh", "-ec", 'touch "$VIRTUAL_ENV/x" /opt/tebuild/site/x.py /usr/local/include/x.h; whoami']
        file = tiny_project(caller.folder / "project", prelude=prelude + STALL, wheel={"before_build": hook})
        caller.own()
        epoch = {"SOURCE_DATE_EPOCH": "1700000000"}
        built = only(caller.wheel(file, env=epoch))["manifest"]
        as_root = only(dockerd.engine.wheel(file, "--out", caller.folder / "roots", env=epoch))["manifest"]
        assert built["sha256"] == as_root["sha256"]
        assert only(caller.wheel(file, "--rebuild", env=epoch))["manifest"]["usage"]["cache_hits"] == "2"
        write_files(file.parent, {"answer.c": "int answer(void) { return 7; }\n"})
        caller.wheel(file, "--run-arg=--env=STALL=1", "--timeout=12s", code=1)
        left = [*(caller.folder / "dist").rglob("*"), *(caller.folder / "cache").rglob("*")]
        assert {"slots", "inputs"} <= {path.name for path in left}
        assert {path.stat().st_uid for path in left} == {caller.UID}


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


def test_docker_may_be_podmans_shim_and_may_fail_once_to_describe_an_image(podman, tmp_path):
    fail_once = f'case "$*" in *"image inspect"*) mkdir {tmp_path}/failed && exit 125 ;; esac'
    shim = f'#!/bin/sh\necho "Emulate Docker CLI using podman." >&2\n{fail_once}\nexec podman "$@"\n'
    write_files(tmp_path, {"bin/docker": shim})
    (tmp_path / "bin/docker").chmod(0o755)
    env = {"PATH": f"{tmp_path}/bin:{os.environ['PATH']}", "TEBUILD_ENGINE": "docker"}
    outcome = only(
        podman.wheel(
            tiny_project(tmp_path / "project"), "--out", tmp_path / "out", "--no-smoke-test", env=env
        )
    )
    assert outcome["manifest"]["tools"]["engine"].startswith("podman ") and (tmp_path / "failed").exists()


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


def test_image_build_lists_its_rows_in_order_and_names_the_one_that_fails(podman, tmp_path):
    rows = [{"python": "3.12", "arch": HOST, "flavour": flavour} for flavour in "abc"]
    file = tiny_project(tmp_path / "project", wheel={"local_version": "{flavour}"}, tuples=rows)
    built = podman.tebuild("image", "build", file).stdout
    assert [line.split()[0][-1] for line in built.splitlines()] == ["a", "b", "c"]

    rows[1]["image"] = "localhost/absent:1"
    file = tiny_project(tmp_path / "project", wheel={"local_version": "{flavour}"}, tuples=rows)
    failed = podman.tebuild("image", "build", file, code=3).stderr
    assert "flavour.b" in failed.split(": image failed")[0].splitlines()[-1]
    assert "no image localhost/absent:1" in failed
