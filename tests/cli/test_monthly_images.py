"""Rows for the last months' images, against a real registry on loopback that is missing one month."""

import datetime
import hashlib
import json
import socket
import subprocess
import time
from urllib.parse import urlsplit

import pytest
from support import tebuild
from support.actions_runner import INSTALL, WORKFLOW, Runner, lint
from support.built_release import fake_builder, write_project
from support.github_server import GitHub
from support.package_index import call

TAG = "v1.2.0"


def month(age):
    today = datetime.datetime.now(datetime.timezone.utc)
    year, index = divmod(today.year * 12 + today.month - 1 - age, 12)
    return f"{year % 100:02}.{index + 1:02}"


def push_empty_image(port, tag):
    config = json.dumps(
        {"architecture": "amd64", "os": "linux", "rootfs": {"type": "layers", "diff_ids": []}}
    ).encode()
    digest = "sha256:" + hashlib.sha256(config).hexdigest()
    upload = urlsplit(dict(call(port, "POST", "/v2/nvidia/pytorch/blobs/uploads/")[1])["Location"])
    assert call(port, "PUT", f"{upload.path}?{upload.query}&digest={digest}", config)[0] == 201
    kind = "application/vnd.oci.image.manifest.v1+json"
    blob = {"mediaType": "application/vnd.oci.image.config.v1+json", "size": len(config), "digest": digest}
    manifest = json.dumps({"schemaVersion": 2, "mediaType": kind, "config": blob, "layers": []})
    assert (
        call(port, "PUT", f"/v2/nvidia/pytorch/manifests/{tag}", manifest, {"Content-Type": kind})[0] == 201
    )


@pytest.fixture
def registry(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    storage = {"filesystem": {"rootdirectory": str(tmp_path / "registry")}}
    settings, log = tmp_path / "registry.yml", tmp_path / "registry.log"
    settings.write_text(
        json.dumps({"version": 0.1, "storage": storage, "http": {"addr": f"127.0.0.1:{port}"}})
    )
    with (
        log.open("w") as out,
        subprocess.Popen(["docker-registry", "serve", settings], stdout=out, stderr=out) as server,
    ):
        try:
            while "listening on" not in log.read_text():
                assert server.poll() is None, log.read_text()
                time.sleep(0.02)
            for age in (0, 1, 3, 4):
                push_empty_image(port, month(age) + "-py3")
            server.port = port
            yield server
        finally:
            server.terminate()


@pytest.fixture
def project(tmp_path, registry):
    image = f"127.0.0.1:{registry.port}/nvidia/pytorch:{{months:5}}-py3"
    rows = f'tuples:\n  - {{python: 3.12, arch: x86_64, image: "{image}"}}\n'
    file = write_project(tmp_path / "project", more=rows) / "tebuild.yaml"
    ngc = '  ngc: {when: {torch: none}, package: demo_ngc, local_version: "ngc{ngc}"}\n'
    file.write_text(file.read_text().replace("  torch:\n", ngc + "  torch:\n    when: {torch: 2.11}\n"))
    return file.parent


def months_of(project, *args):
    rows = json.loads(tebuild("matrix", "--wheel=ngc", "--allow-empty", *args, cwd=project).stdout)["include"]
    return [row["image"].rsplit(":", 1)[1].removesuffix("-py3") for row in rows]


def test_only_a_request_asks_the_registry(project, registry):
    assert months_of(project, "--images=available") == [month(age) for age in (4, 3, 1, 0)]
    registry.terminate()
    registry.wait()
    assert months_of(project) == [month(age) for age in (4, 3, 2, 1, 0)]
    assert "cannot tell whether" in tebuild("matrix", "--images=available", cwd=project, code=3).stderr
    assert months_of(project, f"--images=127.0.0.1:{registry.port}/nvidia/pytorch:20.01-py3") == ["20.01"]
    assert months_of(project, "--images=none") == []
    tebuild("matrix", "--images=26.01", cwd=project, code=2)
    file = project / "tebuild.yaml"
    file.write_text(file.read_text().replace("months:5", "months:five"))
    assert "{months:5}" in tebuild("validate", cwd=project, code=1).stdout


def test_a_release_keeps_the_images_that_its_plan_found(project, registry, tmp_path):
    subprocess.run(["git", "init", "-q", project], check=True)
    tebuild("workflow", INSTALL, cwd=project)
    lint(project)
    with GitHub() as github:
        github.add_release(TAG)
        played = Runner(project / WORKFLOW, project, tmp_path, github, *fake_builder(tmp_path))
        # The missing month appears once the plan has been made.
        played.on_job = lambda _: len(played.runs) == 2 and push_empty_image(registry.port, month(2) + "-py3")
        assert set(played.play("release", event={"release": {"tag_name": TAG}}).values()) == {"success"}, (
            played.log
        )
        assert len([name for name in github.names(TAG) if "ngc" in name]) == 4
        check = ["publish", "--tag", TAG, "--check"]
        tebuild(*check, cwd=project, env=github.env | {"PATH": ""})
        assert (
            "missing"
            in tebuild(
                *check, "--images=available", cwd=project, env=github.env | {"PATH": ""}, code=1
            ).stdout
        )


def test_a_dispatch_for_another_torch_builds_no_monthly_image(project, registry, tmp_path):
    subprocess.run(["git", "init", "-q", project], check=True)
    tebuild("workflow", INSTALL, cwd=project)
    with GitHub() as github:
        github.add_release(TAG)
        played = Runner(project / WORKFLOW, project, tmp_path, github, *fake_builder(tmp_path))
        jobs = played.play("workflow_dispatch", {"tag": TAG, "torch": "2.11.1"})
    assert (jobs["build-torch"], jobs["build-ngc"], jobs["publish"]) == ("success", "skipped", "success"), (
        played.log
    )


def test_a_nightly_takes_the_images_of_its_own_day(project, registry, tmp_path):
    with GitHub() as github:
        recorded = {
            "format": 1,
            "wheels": [],
            "images": f"127.0.0.1:{registry.port}/nvidia/pytorch:{month(4)}-py3",
        }
        github.add_asset(
            github.add_release("nightly"), "tebuild-manifest.json", json.dumps(recorded).encode()
        )
        env = github.env | {"GITHUB_OUTPUT": tmp_path / "output"}
        tebuild(
            "publish", "--tag=nightly", "--nightly", "--preflight", "--github-output", cwd=project, env=env
        )
    assert month(0) + "-py3" in (tmp_path / "output").read_text()
