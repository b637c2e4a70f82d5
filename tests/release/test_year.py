"""A year of one project, played with its generated workflows and real builds.

Two releases, a new torch and its pull request, the backfill, three nightlies, and a third release. torch is a stand-in.
"""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from support import TEBUILD, clean_environment, tebuild
from support.actions_runner import INSTALL, Runner, lint
from support.backfills import dispatched_by
from support.engines import HOST
from support.github_server import GitHub
from support.projects import git, patch_of, write_files
from support.static_site import serve_folder
from support.upstream import stand_in_indexes

OLD, NEW = "2.10.0", "2.40.0"
RELEASE_FILE = """\
project: {{name: year}}
matrix: {{python: 3.12, torch: [{torch}], cuda: 13.0, arch: {arch}, sm: "90"}}
index: {{url: "{url}", link_assets: true}}
workflow: {{deploy_index: true, backfill: 2}}
profiles:
  nightly: {{set: {{torch: {torch}}}}}
wheels:
  core: {{directory: core, package: year_core}}
  ext:
    directory: ext
    package: year_ext
    local_version: "torch{{torch_minor}}"
    test: {{imports: [year_ext]}}
"""
PATCH_FOR_OLD_TAG = (
    '    overrides: [{when: {version: "<1.1", torch: ">=2.40"}, patches: [new-torch.patch]}]\n'
)
CORE_SETUP = """
import subprocess
from setuptools import Distribution, setup

class Binary(Distribution):
    def has_ext_modules(self):
        return True

subprocess.run(["nvcc", "-c", "-Xcompiler=-fPIC", "core.cu"], check=True)
subprocess.run(["nvcc", "-shared", "-Xlinker=-soname,libyear.so", "core.o", "-o", "year_core/libyear.so"], check=True)
setup(name="year_core", version=open("../VERSION").read(), packages=["year_core"], package_data={"": ["*.so"]},
      distclass=Binary)
"""
EXTENSION_SETUP = """
import sysconfig, torch
from setuptools import Extension, setup
version = open("../VERSION").read()
native = Extension("year_ext.native", ["module.c"], define_macros=[("TORCH", torch.__version__.split(".")[1])],
                   libraries=["year"], library_dirs=[sysconfig.get_path("platlib") + "/year_core"])
setup(name="year_ext", version=version, packages=["year_ext"], ext_modules=[native],
      install_requires=[f"year_core=={version}"])
"""
MODULE = """#include <Python.h>
int answer(void);
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "native"};
PyMODINIT_FUNC PyInit_native(void) { return answer() == 42 ? PyModuleDef_Init(&module) : NULL; }
"""
OLD_MODULE = "#if TORCH >= 40\n#error this torch is too new\n#endif\n" + MODULE
FILES = {
    "VERSION": "1.0",
    "core/setup.py": CORE_SETUP,
    "core/core.cu": '__global__ void fill(int* x) { *x = 1; }\nextern "C" int answer() { return 42; }\n',
    "core/year_core/__init__.py": "import ctypes\nctypes.CDLL(__path__[0] + '/libyear.so', ctypes.RTLD_GLOBAL)\n",
    "ext/setup.py": EXTENSION_SETUP,
    "ext/module.c": OLD_MODULE,
    "ext/year_ext/__init__.py": "import year_core\nfrom . import native\n",
}


class Year:
    def __init__(self, folder, podman, github, indexes, site):
        self.folder, self.project = folder, folder / "project"
        self.github, self.indexes, self.site = github, indexes, site
        self.env = (
            podman.env | indexes.torch_env | {"GITHUB_SERVER_URL": github.web_url, "GITHUB_REF_NAME": "main"}
        )
        self.caches, self.runs = {}, 0

    def commit(self, files):
        write_files(self.project, files)
        git(self.project, "add", "--all")
        git(self.project, "commit", "--message=More")

    def runner(self, name, **env):
        workflow = self.project / f".github/workflows/{name}.yml"
        runner = Runner(workflow, self.project, self.folder, self.github, TEBUILD.parent, self.env | env)
        runner.caches = self.caches
        return runner

    def play(self, runner, event_name, inputs=None, **context):
        """Returns the manifests of what the run has built."""
        self.runs += 1
        jobs = runner.play(event_name, inputs, run_id=self.runs, **context)
        assert "failure" not in jobs.values(), runner.log
        folders = [folder for name, folder in runner.artifacts.items() if name.startswith("wheel-")]
        return [json.loads(path.read_text()) for folder in folders for path in folder.rglob("manifest.json")]

    def release(self, tag):
        git(self.project, "tag", tag)
        self.github.add_release(tag)
        self.github.commits[tag] = (self.project / ".git/refs/tags" / tag).read_text().strip()
        return self.play(self.runner("wheels"), "release", event={"release": {"tag_name": tag}})

    def night(self, date):
        return self.play(self.runner("nightly", TEBUILD_SETTLED=f"date={date}"), "schedule")

    def wheels_on(self, *tags):
        assets = [asset for tag in tags for asset in self.github.release(tag).assets]
        return {asset.name: (asset.id, asset.sha256) for asset in assets if asset.name.endswith(".whl")}

    def install(self, torch, *request):
        """Returns the versions of the core and the extension that pip takes from the deployed index."""
        target = Path(tempfile.mkdtemp(dir=self.folder))
        pip = [
            sys.executable,
            "-m",
            "pip",
            "install",
            "--python-version=3.12",
            "--only-binary=:all:",
            "--no-cache-dir",
        ]
        pip += [f"--platform=linux_{HOST}", f"--platform=manylinux_2_28_{HOST}", "--target", target]
        pip += ["--index-url", f"{self.site.url}torch{torch}-cu130/", *request]
        subprocess.run(pip, check=True, env=clean_environment({"no_proxy": "127.0.0.1"}))
        assert (target / "year_core/libyear.so").exists() and list(target.glob("year_ext/native.*.so"))
        return [info.stem.partition("-")[2] for info in sorted(target.glob("*.dist-info"))]


@pytest.fixture
def year(podman, tmp_path):
    with GitHub() as github, stand_in_indexes(tmp_path) as indexes, serve_folder(tmp_path / "pages") as site:
        yield Year(tmp_path, podman, github, indexes, site)


def make_two_releases(year):
    year.indexes.release_torch(OLD, pypi="12.8", others=["13.0"])
    text = RELEASE_FILE.format(torch=OLD, arch=HOST, url=year.site.url)
    write_files(year.project, {**FILES, "tebuild.yaml": text})
    git(year.project, "init")
    for trigger in ("release", "outdated"):
        tebuild("workflow", INSTALL, "--trigger", trigger, cwd=year.project)
    tebuild("workflow", "--trigger=nightly", "--keep=2", cwd=year.project)
    lint(year.project)
    year.commit({})
    year.release("v1.0")
    assert year.install(OLD, "year-ext") == ["1.0", "1.0+torch2.10"]
    year.commit({"VERSION": "1.1", "ext/module.c": MODULE})
    year.release("v1.1")
    assert year.install(OLD, "year-ext") == ["1.1", "1.1+torch2.10"]
    assert dispatched_by(year.runner("wheels-backfill")) == []


def merge_the_new_torch(year):
    outdated = year.runner("outdated")
    outdated.job_env["plan"] = year.indexes.env  # The builds take all but torch from the real package index.
    year.play(outdated, "schedule")
    assert year.github.pulls == []
    year.indexes.release_torch(NEW, pypi="12.8", others=["13.0"])
    year.play(outdated, "schedule")
    (pull,) = year.github.pulls
    assert pull["title"] == f"Add wheels for torch {NEW}" and "1 of 1 rows passed" in pull["body"]
    proposed = year.github.branches[pull["head"]]["tebuild.yaml"].decode()
    assert f"torch: [{OLD}, {NEW}]" in proposed
    # The maintainer adds what the first release needs for this torch.
    merged = proposed.replace("    test:", PATCH_FOR_OLD_TAG + "    test:")
    (year.project / "new-torch.patch").write_text(patch_of("ext/module.c", OLD_MODULE, MODULE))
    year.commit({"tebuild.yaml": merged, "VERSION": "1.2"})


def backfill(year):
    before = year.wheels_on("v1.0", "v1.1")
    dispatches = dispatched_by(year.runner("wheels-backfill"))
    assert [inputs["tag"] for inputs in dispatches] == ["v1.1", "v1.0"]
    for inputs in dispatches:
        tag, version = inputs["tag"], inputs["tag"][1:]
        (built,) = year.play(year.runner("wheels"), "workflow_dispatch", inputs)
        assert (
            built["source"]["revision"].startswith(year.github.commits[tag])
            and built["source"]["dirty"] == "false"
        )
        assert ("patch new-torch.patch" in built["source"]) == (tag == "v1.0")
        (core,) = [sha256 for name, (_, sha256) in before.items() if name.startswith(f"year_core-{version}-")]
        assert core in json.dumps(built)
        for torch in (OLD, NEW):
            assert year.install(torch, f"year-ext=={version}") == [version, f"{version}+torch{torch[:4]}"]
    after = year.wheels_on("v1.0", "v1.1")
    assert after.items() > before.items() and len(after) == len(before) + 2

    year.github.calls.clear()
    assert dispatched_by(year.runner("wheels-backfill")) == []
    again = year.runner("wheels")
    assert year.play(again, "workflow_dispatch", dispatches[1]) == [] and year.github.writes() == []
    assert [run.job for run in again.runs] == ["plan", "publish", "index"]


def make_three_nightlies(year):
    for date in (20270101, 20270102, 20270103):
        year.commit({"NOTES": str(date)})
        assert len(year.night(date)) == 2
        assert year.install(OLD, "--pre", "year-ext") == [f"1.2.dev{date}", f"1.2.dev{date}+torch2.10"]
    assert year.night(20270104) == []
    kept = {"1.2.dev20270102", "1.2.dev20270103"}
    assert {name.split("-")[1].partition("+")[0] for name in year.wheels_on("nightly")} == kept
    catalog = json.loads((year.folder / "pages/tebuild-index.json").read_text())["wheels"]
    assert {entry["version"] for entry in catalog} == kept | {"1.0", "1.1"}
    assert year.install(OLD, "year-ext==1.2.dev20270102")[0] == "1.2.dev20270102"
    assert year.install(OLD, "year-ext")[0] == year.install(NEW, "year-ext")[0] == "1.1"


def test_a_year(year):
    make_two_releases(year)
    merge_the_new_torch(year)
    backfill(year)
    year.caches.clear()  # as GitHub does after a week
    shutil.rmtree(year.folder / "caches")
    make_three_nightlies(year)
    misses = {built["id"]: built["usage"]["cache_misses"] for built in year.release("v1.2")}
    assert sorted(misses.values()) == ["0", "0", "1"], "only the row that no nightly has is compiled"
    assert year.install(NEW, "year-ext") == ["1.2", "1.2+torch2.40"]
