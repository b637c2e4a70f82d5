"""A release of the example from end to end: this repository's generated workflow, then pip and uv."""

import shutil
import subprocess
import sys

import pytest
import yaml
from support import ROOT, clean_environment, tebuild
from support.actions_runner import on_hosted_runner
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
def pypi(devpi):
    with devpi.new_index() as index:
        yield index


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("flow")
    with serve_folder(folder / "pages") as server:
        server.folder = folder
        yield server


@pytest.fixture(scope="module")
def runner(hosted, github, pypi, site):
    """The example and its workflow, with the core sent to PyPI and the index deployed."""
    checkout = site.folder / "checkout"
    file = shutil.copytree(FILE.parent, checkout / "examples") / FILE.name
    text = file.read_text().replace("  core:\n", "  core:\n    publish_to: [pypi]\n")
    file.write_text(
        f"{text}index: {{url: '{site.url}', find_links: true}}\nworkflow: {{deploy_index: true}}\n"
    )
    workflow = checkout / ".github/workflows/example.yml"
    workflow.parent.mkdir(parents=True)
    shutil.copy(ROOT / ".github/workflows/example.yml", workflow)
    tebuild("workflow", cwd=checkout)
    runner = on_hosted_runner(hosted, checkout, github, pypi.env, workflow.relative_to(checkout))
    runner.pages = site.folder / "pages"
    return runner


@pytest.fixture(scope="module")
def dist(runner, github, tmp_path_factory):
    """Plays the workflow, and returns the wheels as its last job had them."""
    github.add_release(TAG)
    jobs = runner.play("workflow_dispatch", {"tag": TAG, **ONE_TUPLE})
    assert set(jobs.values()) == {"success"}, runner.log
    return shutil.copytree(runner.runs[-1].folder / "temp/dist", tmp_path_factory.mktemp("played") / "dist")


def test_the_release_gets_the_names_that_installers_ask_for(dist, github, pypi):
    assert pypi.uploads == [f"rowkit_cu13-1.0.0-py3-none-manylinux_2_28_{HOST}.whl"]
    assert github.names(TAG) == [
        "SHA256SUMS",
        f"rowkit_torch-1.0.0+cu13torch2.11.0+cu130cxx11abiTRUE-cp312-cp312-manylinux_2_28_{HOST}.whl",
        "tebuild-manifest.json",
    ]


@pytest.mark.parametrize("installer", INSTALLERS)
def test_what_is_installed_by_name_imports(dist, podman, pypi, site, tmp_path, installer):
    command = [*INSTALLERS[installer], "--python-version", "3.12", "--no-deps", "--target"]
    for target, package, source in [
        ("installed", "rowkit-cu13", ["--index-url", pypi.url]),
        ("installed", "rowkit-torch", ["--index-url", site.url + "torch2.11.0-cu130/"]),
        ("flat", "rowkit-torch", ["--no-index", "-f", site.url + "torch2.11.0-cu130.html"]),
    ]:
        subprocess.run([*command, tmp_path / target, *source, package], check=True, env=clean_environment())
    mount = f"--run-arg=--volume={tmp_path / 'installed'}:/installed:ro"
    shell = podman.tebuild("shell", FILE, *SELECTION, "--wheel=torch", "--out", dist, mount, "-c", IMPORT)
    assert shell.stdout.startswith("imported with")
