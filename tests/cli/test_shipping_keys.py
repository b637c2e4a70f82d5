"""What the shipping keys do before anything is built."""

import json

import pytest
import yaml
from support import tebuild
from support.projects import only, tiny_project
from support.release_files import findings

ROW = {"python": "3.12", "torch": "2.8.0", "cuda": "12.6", "arch": "x86_64", "sm": "90"}
TESTED = {"test": {"imports": ["tiny"]}}


def plan_of(folder, row=None, **keys):
    result = tebuild("wheel", tiny_project(folder, row=row, wheel=keys), "--dry-run", "--json")
    return only({target["id"]: target for target in json.loads(result.stdout)["targets"]})


@pytest.mark.parametrize(
    "keys, row, named",
    [
        ({"compress": "size"}, ROW, "`compress"),
        ({"requires": ["torch>=2.9"]}, ROW, "`requires`"),
        ({"requires": ["numpy>=2.*"]}, ROW, "`requires`"),
        ({"requires": ["numpy\nName: other"]}, ROW, "`requires`"),
        ({"pin_torch": True}, {"python": "3.12"}, "`pin_torch`"),
        ({"max_size": "100M"}, ROW, "100MiB"),
        ({"libraries": ["other::libpng"]}, ROW, "conda-forge"),
        ({"bundle": {"exclude": ["/usr/lib/libz.so"]}}, ROW, "libgomp.so.1"),
        ({"bundle": {"excludes": ["libz.so"]}}, ROW, "exclude"),
        ({"platform": "manylinux_2_28"}, ROW, "manylinux"),
    ],
)
def test_a_mistake_is_found_by_validate(tmp_path, keys, row, named):
    (found,) = findings(tmp_path, {"tuples": [row], "wheels": {"ext": {**keys, **TESTED}}})
    assert found["severity"] == "error" and named in found["message"] + found["fix"]


def test_an_sdist_cannot_be_repaired(tmp_path):
    file = {"tuples": [ROW], "wheels": {"ext": TESTED}, "companions": {"sdist": {"requires": ["numpy"]}}}
    (found,) = findings(tmp_path, file)
    assert "`requires`" in found["fix"]


def test_only_rows_that_use_the_keys_get_more_parts(tmp_path):
    plain = plan_of(tmp_path)["parts"]
    assert plan_of(tmp_path, requires=["numpy"], max_size="1MiB")["parts"] == plain
    repaired = plan_of(tmp_path, bundle=True, libraries=["libpng"])["parts"]
    assert {name: repaired[name] for name in plain} == plain
    assert set(repaired) - set(plain) == {"repair", "repair-packages", "libraries"}


def test_an_override_adds_to_the_excludes_or_turns_bundling_off(tmp_path):
    def parts(setting):
        return plan_of(tmp_path, bundle={"exclude": ["liba*"]}, overrides=[{"bundle": setting}])["parts"]

    assert "repair" in parts({"exclude": ["libb*"]}) and "repair" not in parts(False)


def test_ptx_and_compression_reach_the_build(tmp_path):
    row = {**ROW, "cuda": "12.8", "sm": "9.0+ptx 80"}
    env = {"ARCHS": "{sm}", "NVCC_APPEND_FLAGS": "-lineinfo"}
    plan = plan_of(tmp_path, row, compress="size", env=env, asset="sm{sm|commas}.whl")
    assert plan["id"].endswith("-sm80_90ptx")
    env = dict(assignment.split("=", 1) for assignment in plan["env"])
    assert env["TORCH_CUDA_ARCH_LIST"] == "8.0;9.0+PTX"
    assert env["CUDAARCHS"] == "80-real;90"
    assert env["ARCHS"] == "80;90"
    assert env["NVCC_APPEND_FLAGS"] == "-lineinfo --compress-mode=size -Xfatbin=-compress-all"


def test_a_core_has_the_ptx_of_all_its_tuples_and_conditions_see_through_it(tmp_path):
    tuples = [{**ROW, "sm": "80;90"}, {**ROW, "python": "3.11", "sm": "90+PTX"}]
    file = tmp_path / "tebuild.yaml"
    file.write_text(json.dumps({"tuples": tuples, "wheels": {"core": {}, "ext": {}}}))

    def targets(*options):
        return sorted(row["sm"] for row in json.loads(tebuild("matrix", file, *options).stdout)["include"])

    assert targets("--only=sm=90") == ["80;90", "80;90+PTX", "90+PTX"]
    assert targets("--only=sm=90+PTX") == ["80;90+PTX", "90+PTX"]


def test_init_writes_the_keys_that_a_project_needs(tmp_path):
    files = {"answer.c": "#include <png.h>\n#include <cuda_runtime.h>\n"}
    tiny_project(tmp_path, files, prelude="from torch.utils.cpp_extension import CUDAExtension").unlink()
    tebuild("init", cwd=tmp_path)
    (wheel,) = yaml.load((tmp_path / "tebuild.yaml").read_text(), yaml.BaseLoader)["wheels"].values()
    expected = {
        "platform": "manylinux",
        "manylinux": "2_28",
        "libraries": ["libpng"],
        "bundle": "true",
        "cuda_runtime": "pip",
        "pin_torch": "true",
    }
    assert {key: wheel.get(key) for key in expected} == expected
