"""Real builds of a nightly: one dev version for the set, torch's nightly, and a warm cache for the release."""

import subprocess
import sys

from support import clean_environment, tebuild
from support.engines import HOST
from support.projects import commit_all, tiny_project, write_files
from support.upstream import stand_in_indexes
from support.wheels import members_of

RELEASE = f"""
project: {{name: tiny}}
tuples: [{{python: "3.12", arch: {HOST}, torch: 2.11.0, cuda: cpu}}]
wheels:
  ext:
    package: tiny_ext
    local_version: "torch{{torch_minor}}"
    needs: [base]
    requires: ["base_part=={{version}}"]
    test: {{imports: [tiny, base]}}
companions:
  base: {{package: base_part, directory: base}}
  meta: {{directory: meta}}
profiles:
  nightly:
    tuples: [{{python: "3.12", arch: {HOST}, torch: nightly, cuda: cpu}}]
    local_version: "g{{commit}}"
"""
META = """
[project]
name = "tiny"
version = "1.0"
dependencies = ["base-part >= 1.0, <2"]
optional-dependencies = {ext = ["tiny-ext~=1.0", "other==1.0"], all = ["tiny[ext]==1.0"]}
[tool.setuptools]
packages = []
"""
BASE = 'from setuptools import setup\nsetup(name="base_part", version="1.0", py_modules=["base"])\n'


def requirements_of(outcome):
    (metadata,) = [text for name, text in members_of(outcome["file"]).items() if name.endswith("/METADATA")]
    lines = metadata.decode().splitlines()
    return sorted(line.split(": ")[1].partition(";")[0] for line in lines if line.startswith("Requires-Dist"))


def test_a_nightly_installs_as_one_version_and_warms_the_release(podman, tmp_path):
    project, out = tmp_path / "project", tmp_path / "out"
    unique = f"int answer(void) {{ return sizeof({str(tmp_path)!r}); }}\n".replace("'", '"')
    file = tiny_project(project, {"answer.c": unique, "meta/pyproject.toml": META, "base/setup.py": BASE})
    write_files(project, {"tebuild.yaml": RELEASE, "base/base.py": ""})
    commit_all(project)
    with stand_in_indexes(tmp_path) as indexes:
        indexes.release_torch("2.11.0", others=["cpu"])
        indexes.add_nightly("2.17.0.dev20270101", "cpu")
        built = podman.wheel(
            file, "--nightly", "--settled=date=20270102", "--out", out, env=indexes.torch_env
        )
        assert {outcome["manifest"]["version"] for outcome in built.values()} == {"1.0.dev20270102"}
        newest = built[f"ext-py3.12-torch2.17.0.dev20270101-cpu-{HOST}"]
        assert newest["manifest"]["tools"]["torch"] == "2.17.0.dev20270101+cpu"
        assert requirements_of(newest) == ["base_part==1.0.dev20270102"]
        assert requirements_of(built["meta"]) == [
            "base-part<2,>=1.0.dev20270102",
            "other==1.0",
            "tiny-ext~=1.0.dev20270102",
            "tiny[ext]==1.0.dev20270102",
        ]

        # The folder is published as it was built, whatever today's date and nightly are.
        indexes.add_nightly("2.17.0.dev20270102", "cpu")
        tebuild(
            "index",
            file,
            "--nightly",
            "--dir",
            out,
            "--out",
            tmp_path / "site",
            env=podman.env | indexes.torch_env,
        )
        released = podman.wheel(file, "--wheel=ext", "--out", tmp_path / "release", env=indexes.torch_env)

    usage = released[f"ext-py3.12-torch2.11.0-cpu-{HOST}"]["manifest"]["usage"]
    assert (usage["cache_hits"], usage["cache_misses"]) == ("2", "0")
    index = (tmp_path / "site/torchnightly-cpu").as_uri()
    pip = [sys.executable, "-m", "pip", "install", "--python-version=3.12", "--only-binary=:all:", "--pre"]
    pip += [f"--platform=linux_{HOST}", "--index-url", index, "--target", tmp_path / "installed", "tiny-ext"]
    subprocess.run(pip, check=True, env=clean_environment())
    assert (tmp_path / "installed/base.py").exists()
