"""Seeded random release files: `wheel --dry-run` plans whatever `validate` passes."""

import copy
import json
import random
import re

import pytest
from support import tebuild
from support.projects import write_files
from support.release_files import findings, only_finding, write

AXES = {
    "python": ["3.12", "3.12", "3.13t", "3.10", "3.8", "3.7"],
    "torch": ["2.11.0", "2.11.0", "2.8.0", "2.4.1", "2.12.0.dev20260301"],
    "cuda": ["13.0", "13.0", "12.8", "12.9.1", "12.1", "11.8", "10.2", "15.0", "cpu"],
    "arch": ["x86_64", "aarch64"],
    "sm": ["90", "80;90a"],
    "image": ["nvcr.io/nvidia/pytorch:26.01-py3", "localhost/own:1"],
    "jax": ["0.12.1", "0.12"],
    "flavor": ["a", "B.c", "a b", "../up"],
}
PLACEHOLDERS = [
    *AXES,
    *[
        "python_tag",
        "abi_tag",
        "torch_minor",
        "torch_full",
        "cuda_major",
        "cuda_minor",
        "cuda_tag",
        "CXX11_ABI",
        "ngc",
    ],
    *["id", "wheel", "runner", "project", "package", "version", "platform_tag", "jobs", "nvcc_threads"],
]
# Each key that takes text, with a text in it.
SETTINGS = {
    "package": lambda text: f"p{text}",
    "asset": lambda text: f"{{id}}-{text}.whl",
    "local_version": lambda text: f"x{text}",
    "prebuilt": lambda text: f"other{text}==1",
    "torch_index": lambda text: f"http://127.0.0.1:9/{text}",
    "cuda_components": lambda text: [f"cudnn==9.{text}"],
    "build_requires": lambda text: [f"tool{text}"],
    "system_packages": lambda text: [f"lib{text}"],
    "precompile": lambda text: [f"{text}.h"],
    "env": lambda text: {"V": text},
    "checkout_env": lambda text: {"V": text},
    "config_settings": lambda text: {"v": text},
    "source": lambda text: f"pypi:demo==1.{text}",
    "directory": lambda text: f"d{text}",
    "before_build": lambda text: ["echo", text],
    "after_build": lambda text: [["echo", text]],
    "libraries": lambda text: [f"lib{text}"],
    "bundle": lambda text: {"exclude": [f"lib{text}*"]},
    "requires": lambda text: [f"other>={text}"],
    "test.imports": lambda text: [f"m{text}"],
    "test.env": lambda text: {"V": text},
    "test.requires": lambda text: [f"tool{text}"],
    "test.optional": lambda text: [f"{text}.so"],
    "test.command": lambda text: ["echo", text],
    "test.gpu_command": lambda text: ["echo", text],
}
FIXED = [
    {"cuda_components": ["cublas"]},
    {"cuda_components": ["cublas==13.0"]},
    {"cuda_components": ["cutensor"]},
    {"system_packages": ["Not A Package"]},
    {"manylinux": "2_28"},
    {"manylinux": "2_17"},
    {"method": "native"},
    {"method": "cross"},
    {"method": "emulated"},
    {"python": "3.8"},
    *({key: True} for key in ("force_gencode", "network", "pin_torch", "strip", "bundle")),
    *({"nvcc": version} for version in ("13.2", "12.9")),
    *({"slices": count} for count in (3, "auto")),
    *({"shared_by": keys} for keys in (["python"], ["python", "torch"], ["jax"])),
    {"framework": "jax"},
    {"publish_to": ["github", "pypi"], "platform": "manylinux"},
    {"waive": ["rpath"]},
    {"cuda_runtime": "pip"},
    {"compress": "size"},
    {"max_size": "1MB"},
    {"prebuilt": "pypi:{package}=={version}"},
    {"debug_symbols": True, "strip": True},
    {"assume_gpu": True},
    {"dev_version": "{date}"},
    {"downloader": True},
    {"downloads": [{"url": "http://127.0.0.1:9/a.zip", "sha256": "0" * 64}]},
    {"patches": ["new.patch"]},
    {"test": {"runners": ["gpu"]}},
    {"variant": "hopper"},
]


def random_recipe(rng):
    recipe = copy.deepcopy(rng.choice(FIXED)) if rng.random() < 0.6 else {}
    for key in rng.sample(list(SETTINGS), rng.randint(0, 2)):
        section, _, name = key.rpartition(".")
        place = recipe.setdefault(section, {}) if section else recipe
        place[name] = SETTINGS[key]("{" + rng.choice(PLACEHOLDERS) + "}")
    return recipe


def keys_in(file):
    recipes = [*file["wheels"].values(), *file.get("companions", {}).values()]
    return {
        key for recipe in recipes for key in [*recipe, *(f"test.{name}" for name in recipe.get("test", {}))]
    }


def keys_of_the_table():
    definitions = json.loads(tebuild("validate", "--schema").stdout)["$defs"]
    own = {name for name, key in definitions["wheel"]["properties"].items() if "x-value" in key}
    return own | {f"test.{name}" for name in definitions["test"]["properties"]}


def random_file(rng):
    chance = {"image": 0.25, "flavor": 0.3, "torch": 0.4, "jax": 0.3}
    row = {key: rng.choice(values) for key, values in AXES.items() if rng.random() < chance.get(key, 0.75)}
    file = {
        "project": {"name": "demo"},
        "tuples": [row or {"python": "3.12"}],
        "wheels": {"ext": random_recipe(rng)},
    }
    if rng.random() < 0.3:
        file["wheels"]["core"] = random_recipe(rng)
    if rng.random() < 0.2:
        file["companions"] = {rng.choice(["meta", "sdist"]): random_recipe(rng)}
    return file


def test_a_dry_run_plans_what_validate_passes_with_every_key(tmp_path):
    rng = random.Random(0)
    write_files(tmp_path, {"setup.py": "", "new.patch": "--- /dev/null\n+++ b/new\n@@ -0,0 +1 @@\n+new\n"})
    files = {
        write(tmp_path, file, f"{n}.yaml"): file
        for n, file in enumerate(random_file(rng) for _ in range(1200))
    }
    all_found = json.loads(tebuild("validate", "--format=json", *files, code=1).stdout)["findings"]
    refused = {found["file"] for found in all_found if found["severity"] == "error"}
    planned, failures = set(), []
    for path, file in files.items():
        if str(path) in refused:
            continue
        result = tebuild("wheel", "--dry-run", path, code=None)
        # `validate` reads no source, so the folder that a `directory` names is made on demand.
        while absent := re.search(r"(/.*) has no pyproject.toml or setup.py", result.stderr):
            write_files(absent[1], {"setup.py": ""})
            result = tebuild("wheel", "--dry-run", path, code=None)
        failures += [f"{result.stderr} from {file}"] * bool(result.returncode)
        planned |= keys_in(file)
    assert failures == []
    assert keys_of_the_table() - planned == set()


@pytest.mark.parametrize(
    "row, recipe, rule, says",
    [
        ("cuda: 11.8", "", "cannot-build", "CUDA 11.8"),
        ("cuda: 12.1", "", "cannot-build", "CUDA 12.1"),
        ("python: 3.8", "", "cannot-build", "Python 3.8"),
        ("cuda: 13.0", "cuda_components: [cudn]", "cannot-build", 'did you mean "cudnn"'),
        ("cuda: 13.0", "env: {V: '{platform_tag}'}", "missing-value", "`asset`"),
        ("cuda: 13.0", "asset: 'a-{jobs}.whl'", "missing-value", "`env`"),
    ],
)
def test_validate_and_a_dry_run_refuse_the_same_rows(tmp_path, row, recipe, rule, says):
    write_files(tmp_path, {"setup.py": ""})
    found = only_finding(
        tmp_path, f"matrix: {{{row}}}\nwheels: {{ext: {{test: {{imports: [m]}}, {recipe}}}}}"
    )
    assert (found["rule"], found["line"]) == (rule, 2 if recipe else 1)
    assert says in found["message"] + found["fix"]
    assert found["message"] in tebuild("wheel", "--dry-run", cwd=tmp_path, code=1).stderr


@pytest.mark.parametrize("rest", ["}", ", image: own}\nwheels: {ext: {test: {imports: [m]}}}"])
def test_old_versions_pass_without_wheels_or_in_a_rows_own_image(tmp_path, rest):
    assert findings(tmp_path, "matrix: {python: 3.8, cuda: 11.8" + rest) == []
