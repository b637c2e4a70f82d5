"""The main job on real input: Transformer Engine as a hosted runner's caller, and flash-attn in rehearsal."""

import shutil

import pytest
from support import ROOT
from support.engines import FOREIGN, HOST
from support.projects import checks_of, only, wheels_in
from support.real_projects import TRANSFORMER_ENGINE_VERSION, url_that_setup_asks_for

RELEASE_FILE = ROOT / "matrices/transformer-engine.yaml"
PUBLISHED = ["--prebuilt=core", "--prebuilt=meta"]


@pytest.fixture(scope="module")
def runner(hosted):
    shutil.copy(RELEASE_FILE, hosted.folder / "tebuild.yaml")
    return hosted


def detail_of(outcome, name):
    return next(check["detail"] for check in outcome["manifest"]["checks"] if check["name"] == name)


@pytest.mark.parametrize(
    ("torch", "cuda", "arch"),
    [("2.8.0", "12.8", "x86_64"), ("2.11.0", "13.0", HOST), ("2.11.0", "13.0", FOREIGN)],
)
def test_transformer_engines_extension_builds_from_its_sdist_and_imports(runner, torch, cuda, arch):
    source = f"--source=pypi:transformer_engine_torch=={TRANSFORMER_ENGINE_VERSION}"
    row = [f"--set=torch={torch}", f"--set=cuda={cuda}", f"--set=arch={arch}"]
    selection = [source, *PUBLISHED, "--wheel=torch", *row]
    *_, outcome = runner.wheel(*selection).values()
    assert outcome["result"] == "built"
    assert checks_of(outcome)["verify"] == checks_of(outcome)["smoke-test"] == "passed"
    assert f"imported torch, transformer_engine.pytorch on {arch}" in detail_of(outcome, "smoke-test")
    assert url_that_setup_asks_for(runner, *selection).endswith("/" + outcome["manifest"]["asset"])
    assert {path.lstat().st_uid for path in (runner.folder / "cache").rglob("*")} == {runner.UID}


def checkout_from_sdists(runner):
    """The extensions' folders as a checkout has them. The core's has only the headers that they include."""
    top = runner.folder / "checkout"
    for package, folder in (("torch", "pytorch"), ("jax", "jax")):
        name = f"transformer_engine_{package}-{TRANSFORMER_ENGINE_VERSION}"
        source = f"--source=pypi:{name.replace('-', '==')}"
        runner.tebuild("image", "build", source, f"--wheel={package}-sdist")
        shutil.unpack_archive(next(runner.folder.glob(f"cache/fetched/*/{name}.tar.gz")), runner.folder)
        sdist = runner.folder / name
        shutil.copytree(sdist / "build_tools", top / "build_tools", dirs_exist_ok=True)
        shutil.copytree(sdist / "common_headers", top / "transformer_engine", dirs_exist_ok=True)
        shutil.copy(sdist / "LICENSE", top)
        generated = shutil.ignore_patterns(
            "build_tools", "common_headers", "PKG-INFO", "*.egg-info", "LICENSE"
        )
        shutil.copytree(sdist, top / "transformer_engine" / folder, ignore=generated)
    runner.own()
    return top


def test_transformer_engines_sdists_are_made_and_the_torch_one_is_proven(runner):
    options = [f"--source={checkout_from_sdists(runner)}", f"--expect-version={TRANSFORMER_ENGINE_VERSION}"]
    outcomes = runner.wheel(*options, *PUBLISHED, "--wheel=torch-sdist", "--wheel=jax-sdist")
    assert checks_of(outcomes["torch-sdist"]) == {
        "verify": "skipped",
        "pypi": "passed",
        "sdist-build": "passed",
    }
    assert "imported torch, transformer_engine.pytorch" in detail_of(outcomes["torch-sdist"], "sdist-build")
    assert checks_of(outcomes["jax-sdist"]) == {
        "verify": "skipped",
        "pypi": "passed",
        "sdist-build": "skipped",
    }


def test_flash_attn_rehearses_for_aarch64(podman, tmp_path):
    folders = ["--out", tmp_path / "out", "--cache", tmp_path / "cache"]
    outcome = only(
        podman.wheel(ROOT / "matrices/flash-attn.yaml", "--only=arch=aarch64", "--rehearse", *folders)
    )
    assert outcome["result"] == "rehearsed" and wheels_in(tmp_path / "out") == []
    assert "asks nvcc for sm 80;90;100" in detail_of(outcome, "verify")
    assert "imported flash_attn, flash_attn_2_cuda on aarch64" in detail_of(outcome, "smoke-test")
