"""A release of the example from end to end: this repository's generated workflow, then pip and uv."""

import shutil
import subprocess
import sys

import pytest
import yaml
from support import ROOT, TEBUILD, clean_environment, tebuild
from support.actions_runner import Runner
from support.engines import HOST
from support.github_server import GitHub
from support.static_site import serve_folder

FILE = ROOT / "examples/tebuild.yaml"
TAG = yaml.safe_load(FILE.read_text())["project"].get("tag", "v{version}").format(version="1.0.0")
ONE_TUPLE = {"torch": "2.11.0", "cuda": "13.0", "arch": HOST}
SELECTION = [f"--set={key}={value}" for key, value in ONE_TUPLE.items()]
INSTALLERS = {
    "pip": [sys.executable, "-m", "pip", "install", "--no-cache-dir", "--no-compile"],
    "uv": ["uv", "pip", "install", "--no-cache", "--python", sys.executable],
}
# The row's container has its Python and torch. Its own copy of the core makes way for the installed one.
IMPORT = """
set -e
site=$(python -c 'import sysconfig; print(sysconfig.get_path("platlib"))')
rm -r "$site"/rowkit*
cp -r /installed/rowkit* "$site"
cd /
python -c 'import rowkit_torch.selftest, rowkit; print("imported with", rowkit.libraries)'
"""


@pytest.fixture(scope="module")
def github():
    with GitHub() as server:
        yield server


@pytest.fixture(scope="module")
def runner(podman, github, tmp_path_factory):
    folder = tmp_path_factory.mktemp("flow")
    shutil.copytree(FILE.parent, folder / "checkout/examples")

    def restore_cache(temp):
        (temp / "tebuild").symlink_to(podman.env["TEBUILD_CACHE"])

    workflow = ROOT / ".github/workflows/example.yml"
    return Runner(workflow, folder / "checkout", folder, github, TEBUILD.parent, podman.env, restore_cache)


@pytest.fixture(scope="module")
def dist(runner, github, tmp_path_factory):
    """Plays the workflow, and returns the wheels as its last job had them."""
    github.add_release(TAG)
    runner.job_env["publish"] = {"PIP_INDEX_URL": github.web_url}
    jobs = runner.play("workflow_dispatch", {"tag": TAG, **ONE_TUPLE})
    assert set(jobs.values()) == {"success"}, runner.log
    return shutil.copytree(runner.runs[-1].folder / "temp/dist", tmp_path_factory.mktemp("played") / "dist")


def test_the_release_gets_the_names_that_installers_ask_for(dist, github):
    assert github.names(TAG) == [
        "SHA256SUMS",
        f"rowkit_cu13-1.0.0-py3-none-manylinux_2_28_{HOST}.whl",
        f"rowkit_torch-1.0.0+cu13torch2.11.0+cu130cxx11abiTRUE-cp312-cp312-linux_{HOST}.whl",
        "tebuild-manifest.json",
    ]


@pytest.mark.parametrize("installer", INSTALLERS)
def test_what_is_installed_from_the_index_imports(dist, podman, tmp_path, installer):
    tebuild("index", FILE, *SELECTION, "--dir", dist, "--out", tmp_path / "site")
    with serve_folder(tmp_path / "site") as server:
        options = ["--index-url", server.url + "torch2.11.0-cu130/", "--python-version", "3.12", "--no-deps"]
        command = [*INSTALLERS[installer], *options, "--target", tmp_path / "installed"]
        subprocess.run([*command, "rowkit-torch", "rowkit-cu13"], check=True, env=clean_environment())
    mount = f"--run-arg=--volume={tmp_path / 'installed'}:/installed:ro"
    shell = podman.tebuild("shell", FILE, *SELECTION, "--wheel=torch", "--out", dist, mount, "-c", IMPORT)
    assert shell.stdout.startswith("imported with")
