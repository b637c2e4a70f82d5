"""Relocatable GPU code, in real and in rehearsed builds."""

import pytest
from support.projects import only
from support.seeded import RELOCATABLE, cuda_project

pytestmark = pytest.mark.release
each_way = pytest.mark.parametrize("options", [["--rehearse"], []], ids=["rehearsed", "real"])


def build(podman, folder, flags, options, code):
    file = cuda_project(folder, RELOCATABLE, {"sm": "90+PTX"}, {"env": {"FLAGS": flags}})
    return only(podman.wheel(file, *options, "--no-smoke-test", "--out", folder / "dist", code=code))


@each_way
def test_a_missing_device_link_is_named(podman, tmp_path, options):
    # The project runs its device link only for the short spelling of this option.
    outcome = build(podman, tmp_path, "--relocatable-device-code=true", options, 1)
    assert "left out of the device link" in outcome["message"]


@each_way
def test_linked_code_has_the_ptx_of_its_objects(podman, tmp_path, options):
    check = build(podman, tmp_path, "-rdc=true", options, 0)["manifest"]["checks"][0]
    assert (check["name"], check["result"]) == ("verify", "passed") and "warnings" not in check["detail"]
