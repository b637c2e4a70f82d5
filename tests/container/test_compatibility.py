"""The part of tests/compat that needs an engine."""

import json

from support.compatibility import RECORDED, RELEASES, keys_of
from support.projects import tiny_project


def test_the_report_and_the_manifest_keep_the_released_keys(podman, tmp_path):
    report = json.loads(podman.tebuild("wheel", "--json", tiny_project(tmp_path), cwd=tmp_path).stdout)
    for commit in RELEASES:
        released = json.loads((RECORDED / commit / "release.json").read_text())["wheel --json"]
        assert set(released) - set(keys_of(report)) == set()
