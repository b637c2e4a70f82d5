"""Hooks, `nvcc` and `framework`, as far as they show without a build."""

import json

import pytest
from support import ROOT, tebuild
from support.projects import tiny_project
from support.release_files import findings, only_finding, rows

TORCH = {"python": "3.12", "torch": "2.11.0", "cuda": "13.0"}
JAX = {"python": "3.12", "jax": "0.12.1", "cuda": "13.0"}


def release(row, **wheel):
    return {"matrix": row, "wheels": {"ext": {"test": {"imports": ["tiny"]}, **wheel}}}


def plan_of(folder, row, **wheel):
    file = tiny_project(folder, row=row, wheel=wheel)
    return json.loads(tebuild("wheel", file, "--dry-run", "--json").stdout)["targets"][0]


def specs(plan, part):
    return " ".join(plan["parts"][part]["specs"])


@pytest.mark.parametrize(
    "command", ["make", ["make", "-j{jobs}", ""], [["make"], ["sh", "-c", "a b"]], [], None]
)
def test_a_hook_is_one_command_or_several(tmp_path, command):
    assert findings(tmp_path, release(TORCH, before_build=command)) == []


@pytest.mark.parametrize(
    ("wheel", "message"),
    [
        ({"before_build": "python stamp.py"}, "not a line of shell"),
        ({"after_build": ["make a", "make b"]}, "not a line of shell"),
        ({"test": {"imports": ["tiny"], "command": "pytest tests"}}, "not a line of shell"),
        ({"before_build": [["make"], []]}, "names no program"),
        ({"before_build": [["make"], ["echo", "{nothing}"]]}, "unknown placeholder"),
        ({"before_build": [["make"], ["echo", "{platform_tag}"]]}, "has no value when `before_build`"),
        ({"nvcc": "13"}, "not a CUDA version with its minor"),
        ({"nvcc": "12.9"}, "not a later minor"),
        ({"framework": "jaxx"}, "not a framework"),
        ({"framework": "jax"}, "this row has no `jax`"),
    ],
)
def test_mistakes(tmp_path, wheel, message):
    assert message in only_finding(tmp_path, release(TORCH, **wheel))["message"]


def test_a_newer_nvcc_leaves_torch_and_the_names_alone(tmp_path):
    old, new = plan_of(tmp_path, TORCH), plan_of(tmp_path, TORCH, nvcc="13.2")
    assert "==13.2.*" in specs(new, "nvcc") and "==13.2.*" in specs(new, "cuda")
    assert (new["id"], new["parts"]["torch"]) == (old["id"], old["parts"]["torch"])


def test_nvcc_decides_which_gpus_exist(tmp_path):
    row = {"python": "3.12", "torch": "2.8.0", "cuda": "12.8", "sm": "103"}
    assert only_finding(tmp_path, release(row))["rule"] == "unsupported-sm"
    assert findings(tmp_path, release(row, nvcc="12.9")) == []


def test_a_row_without_a_framework_sets_cuda_instead_of_nvcc(tmp_path):
    finding = only_finding(tmp_path, release({"python": "3.12", "cuda": "13.0"}, nvcc="13.2"))
    assert "set the row's `cuda` to 13.2" in finding["fix"]


def test_jax_gets_the_plugin_of_the_rows_cuda(tmp_path):
    plan = plan_of(tmp_path, JAX, framework="jax", env={"V": "{jax_minor} {jax_full}"})
    assert "jax[cuda13]==0.12.1" in specs(plan, "jax") and "==13.0.*" in specs(plan, "jax")
    assert "V=0.12 0.12.1" in plan["env"] and plan["parts"]["jax"]["index"] == ""
    assert specs(plan_of(tmp_path, {**JAX, "cuda": "cpu"}, framework="jax"), "jax") == "jax==0.12.1"


def test_without_the_key_jax_is_the_users_own_axis(tmp_path):
    row = {**JAX, "jax": "on", "jax_minor": "mine"}
    plan = plan_of(tmp_path, row, env={"V": "{jax} {jax_minor}"})
    assert "jax" not in plan["parts"] and "V=on mine" in plan["env"]
    assert "not a jax version" in only_finding(tmp_path, release(row, framework="jax"))["message"]


def test_the_key_does_not_change_a_rows_id(tmp_path):
    assert rows(tmp_path, release(JAX))[0]["id"] == rows(tmp_path, release(JAX, framework="jax"))[0]["id"]


def test_transformer_engines_jax_wheels():
    matrix = tebuild("matrix", ROOT / "matrices/transformer-engine.yaml", "--profile=jax").stdout
    assert [(row["wheel"], row["arch"]) for row in json.loads(matrix)["include"]] == [
        ("jax", "x86_64"),
        ("jax", "aarch64"),
    ]
