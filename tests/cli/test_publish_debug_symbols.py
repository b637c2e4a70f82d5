"""A wheel's debug symbols go to the release with it."""

import json

import pytest
from support import tebuild
from support.built_release import ASSETS, build_all, build_row, edit_manifest, rows_of, sha256, write_project
from support.github_server import GitHub

TAG = "v1.2.0"
NAME = ASSETS[2].removesuffix(".whl") + "-debug.tar.xz"


def build_core(project, note):
    (row,) = [row for row in rows_of(project) if row["id"] == "core-cu13-aarch64"]
    manifest = build_row(project / "dist", row, note=note)
    archive = manifest.with_name(NAME)
    archive.write_text(note)
    edit_manifest(manifest, debug_symbols={"file": NAME, "sha256": sha256(archive), "size": len(note)})
    return archive


@pytest.fixture
def github(tmp_path):
    build_all(write_project(tmp_path))
    with GitHub() as server:
        server.add_release(TAG)
        server.publish = lambda *args, code=0: tebuild(
            "publish", "--tag", TAG, *args, code=code, env=server.env, cwd=tmp_path
        )
        yield server


def test_they_always_belong_to_the_published_wheel(github, tmp_path):
    archive = build_core(tmp_path, "first")
    github.publish()
    assert github.names(TAG) == sorted([*ASSETS, NAME])
    assert f"{sha256(archive)}  {NAME}" in github.asset(TAG, "SHA256SUMS").path.read_text()
    build_core(tmp_path, "second")
    github.publish("--skip-existing")
    assert github.asset(TAG, NAME).path.read_text() == "first"
    github.publish("--replace")
    assert github.asset(TAG, NAME).path.read_text() == "second"
    listed = json.loads(github.asset(TAG, "tebuild-manifest.json").path.read_text())["wheels"]
    assert [each["debug_symbols"]["sha256"] for each in listed if "debug_symbols" in each] == [
        sha256(archive)
    ]

    assert NAME not in github.publish("--check").stderr
    github.release(TAG).assets.remove(github.asset(TAG, NAME))
    assert f"{NAME} is missing" in github.publish("--check").stderr


def test_a_changed_archive_stops_the_release(github, tmp_path):
    build_core(tmp_path, "first").write_text("other")
    assert "are missing or have changed" in github.publish(code=1).stderr and github.names(TAG) == []


def test_those_of_a_wheel_for_pypi_go_to_the_release_too(github, tmp_path):
    build_core(tmp_path, "first")
    file = tmp_path / "tebuild.yaml"
    file.write_text(file.read_text().replace("  core:\n", "  core:\n    publish_to: [pypi]\n"))
    github.publish("--to=github")
    assert NAME in github.names(TAG) and ASSETS[2] not in github.names(TAG)
