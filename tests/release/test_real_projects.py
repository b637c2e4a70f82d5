"""Other people's projects, unpatched, from their sdists on PyPI."""

import json
import shutil
from pathlib import Path

import pytest
import yaml
from support import tebuild
from support.engines import HOST, STATE
from support.github_server import GitHub
from support.projects import checks_of, only, sass_of, wheels_in
from support.real_projects import (
    TRANSFORMER_ENGINE_VERSION,
    for_sm_100,
    transformer_engine,
    url_that_setup_asks_for,
)

TAG = f"v{TRANSFORMER_ENGINE_VERSION}"
# The sdist's own setup.py, with one constant changed just before it calls setup().
INSTALL_FROM_RELEASE = """
import os, runpy, setuptools, shutil, sys
assert not any(map(shutil.which, ["cc", "gcc", "c++", "g++", "nvcc"]))
real_setup = setuptools.setup
def setup(**options):
    sys._getframe(1).f_globals["BASE_WHEEL_URL"] = os.environ["RELEASES"] + "/{tag_name}/{wheel_name}"
    real_setup(**options)
setuptools.setup = setup
sys.argv = ["setup.py", "bdist_wheel", "--dist-dir=/tmp/got"]
runpy.run_path("/project/setup.py", run_name="__main__")
"""
WITHOUT_COMPILERS = """
set -e
unset NVTE_PYTORCH_FORCE_BUILD CC CXX CUDACXX
rm -r /opt/tebuild/bin /opt/tebuild/plain-bin /opt/tebuild/cuda/bin/nvcc /opt/tebuild/cuda/real-bin /usr/bin/{cc,c++,*gcc*,*g++*}
python -c "$SCRIPT"
python -m pip install --no-index --no-deps /tmp/got/*.whl
sha256sum /tmp/got/*.whl
"""


def build(engine, *selection):
    *_, outcome = engine.wheel(*selection).values()
    assert checks_of(outcome)["verify"] == checks_of(outcome)["smoke-test"] == "passed"
    return outcome


def assert_named_as_setup_asks(engine, selection, outcome):
    project = yaml.safe_load(selection[0].read_text())["project"]
    manifest = outcome["manifest"]
    ours = f"https://github.com/{project['repository']}/releases/download/v{manifest['version']}/{manifest['asset']}"
    assert ours == url_that_setup_asks_for(engine, *selection)
    assert Path(outcome["file"]).with_name(manifest["asset"]).exists()


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    return tmp_path_factory.mktemp("real")


def test_transformer_engine_for_jax(podman, out):
    source = f"--source=pypi:transformer_engine_jax=={TRANSFORMER_ENGINE_VERSION}"
    file, _, *prebuilt = transformer_engine(HOST)[:4]
    outcome = build(podman, file, source, *prebuilt, "--profile=jax", f"--only=arch={HOST}", "--out", out)
    assert "imported transformer_engine.jax" in outcome["manifest"]["checks"][1]["detail"]


def test_transformer_engines_installer_finds_the_published_asset(podman, out):
    selection = [*transformer_engine(HOST), "--out", out]
    built = build(podman, *selection)
    with GitHub("NVIDIA/TransformerEngine") as github:
        github.add_release(TAG)
        chosen = [option for option in transformer_engine(HOST) if not str(option).startswith("--source")]
        tebuild("publish", *chosen, "--tag", TAG, "--dir", out, env=github.env)
        releases = f"{github.web_url}/{github.repository}/releases/download"
        options = ["--network=host", f"--env=RELEASES={releases}", f"--env=SCRIPT={INSTALL_FROM_RELEASE}"]
        shell = podman.tebuild(
            "shell", *selection, *(f"--run-arg={option}" for option in options), "-c", WITHOUT_COMPILERS
        )
    assert f"Successfully installed transformer-engine-torch-{TRANSFORMER_ENGINE_VERSION}" in shell.stdout
    assert shell.stdout.split()[-2] == built["manifest"]["sha256"]


@pytest.mark.parametrize(
    ("name", "arch"), [("causal-conv1d", "x86_64"), ("causal-conv1d", "aarch64"), ("mamba-ssm", HOST)]
)
def test_projects_with_kernels(podman, tmp_path, name, arch):
    selection = [*for_sm_100(name, arch), "--out", tmp_path]
    outcome = build(podman, *selection)
    assert sass_of(outcome) == ["sm_100"]
    assert_named_as_setup_asks(podman, selection, outcome)


def test_init_gives_causal_conv1d_a_wheel_with_no_edit(podman, tmp_path):
    podman.tebuild("image", "build", *for_sm_100("causal-conv1d", HOST))
    shutil.unpack_archive(next(STATE.glob("cache/fetched/*/causal_conv1d-*.tar.gz")), tmp_path)
    (project,) = tmp_path.iterdir()
    podman.tebuild("init", "--rehearse", project)
    outcome = build(
        podman,
        project / "tebuild.yaml",
        f"--only=arch={HOST}",
        "--wheel=torch",
        "--set=sm=100",
        "--out",
        project / "dist",
    )
    assert "cxx11abi" in outcome["manifest"]["asset"] and sass_of(outcome)


@pytest.mark.parametrize("arch", ["x86_64", "aarch64"])
def test_flash_attns_names(podman, arch):
    selection = for_sm_100("flash-attn", arch)
    (plan,) = json.loads(tebuild("wheel", *selection, "--dry-run", "--json").stdout)["targets"]
    assert (
        url_that_setup_asks_for(podman, *selection)
        == f"https://github.com/Dao-AILab/flash-attention/releases/download/v2.8.3.post2/{plan['asset']}"
    )


def test_a_timed_out_build_of_flash_attn_resumes(podman, tmp_path):
    selection = [*for_sm_100("flash-attn", HOST), "--out", tmp_path / "out", "--cache", tmp_path / "cache"]
    podman.tebuild("image", "build", *selection)

    def objects_within(timeout):
        outcome = only(podman.wheel(*selection, f"--timeout={timeout}", code=1))
        assert outcome["cause"] == "timed out" and wheels_in(tmp_path / "out") == []
        return sum(
            line.startswith("[") and "/73]" in line for line in Path(outcome["log"]).read_text().splitlines()
        )

    compiled = objects_within("3m")
    assert compiled > 0
    assert objects_within("30s") >= compiled
