"""The part of tests/compat that needs an engine."""

import json
import shutil

import pytest
from support.compatibility import INPUTS, RECORDED, RELEASES, keys_of, needs_x86_64
from support.projects import git, tiny_project


@needs_x86_64
@pytest.mark.parametrize("commit", RELEASES)
def test_the_report_and_the_manifest_keep_the_released_keys(podman, tmp_path, commit):
    tiny_project(tmp_path)
    shutil.copytree(INPUTS / "tiny" / commit, tmp_path, dirs_exist_ok=True)
    git(tmp_path, "init")
    report = json.loads(podman.tebuild("wheel", "--json", cwd=tmp_path).stdout)
    released = json.loads((RECORDED / commit / "release.json").read_text())["wheel --json"]
    assert set(released) - set(keys_of(report)) == set()
