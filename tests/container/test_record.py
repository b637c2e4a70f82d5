"""`wheel`, `publish` and `index` judge a wheel by one record of its inputs."""

import json
import random
import re
import shutil

import pytest
from support import tebuild
from support.engines import HOST
from support.github_server import GitHub
from support.projects import only, tiny_project, write_files, write_release_file
from support.static_site import serve_folder
from support.wheels import members_of, write_wheel

EXTENSION = """
import os, ingredient, setuptools
inputs = [open("text").read(), os.environ["SETTING"], os.environ["FLAVOUR"], ingredient.ORIGIN]
import base
open("ext.py", "w").write(f"INPUTS = {inputs + [base.SETTING]}")
setuptools.setup(name="ext", version="1.0", py_modules=["ext"], ext_modules=[setuptools.Extension("tiny", ["module.c", "answer.c"])])
"""
CORE = """
import os, setuptools
open("base.py", "w").write("SETTING = " + repr(os.environ["SETTING"]))
library = setuptools.Extension("libbase", ["answer.c"])
class Build(setuptools.command.build_ext.build_ext):
    def get_ext_filename(self, name): return name + ".so"
setuptools.setup(name="base", version="1.0", py_modules=["base"], ext_modules=[library], cmdclass={"build_ext": Build})
"""


class Release:
    """An extension whose bytes show each of its inputs, and the core that it needs."""

    def __init__(self, podman, folder, indexes, github):
        self.podman, self.folder, self.indexes, self.github = podman, folder, indexes, github
        self.values = {"text": "0", "setting": "0", "flavour": "0", "core": "0", "comment": "0"}
        self.index = "staging"
        tiny_project(folder / "ext", {"setup.py": EXTENSION})
        tiny_project(folder / "core", {"setup.py": "import setuptools.command.build_ext\n" + CORE})
        self.write()

    def write(self):
        release = f"""
        # {self.values["comment"]}
        project: {{name: ext, repository: acme/demo}}
        tuples: [{{python: "3.12", arch: {HOST}, cuda: "13.0"}}]
        derive: {{flavour: [{{when: {{python: "*"}}, value: "f{self.values["flavour"]}"}}]}}
        waive: [no-gpu-code, undeclared-import]
        wheels:
          core: {{source: core, env: {{SETTING: "{self.values["core"]}"}}}}
          ext:
            source: ext
            build_requires: [ingredient]
            env: {{SETTING: "{self.values["setting"]}", FLAVOUR: "{{flavour}}"}}
        """
        write_files(self.folder, {"tebuild.yaml": release, "ext/text": self.values["text"]})

    @property
    def env(self):
        return {"PIP_EXTRA_INDEX_URL": self.indexes.url + self.index, **self.github.env}

    def build(self, *options):
        outcomes = self.podman.wheel(
            "--no-smoke-test", "--out", self.folder / "dist", *options, cwd=self.folder, env=self.env
        )
        return list(outcomes.values())[-1]

    def named_by(self, *command):
        """The differences that a publishing command names for the extension, and its exit code."""
        shutil.rmtree(self.folder / "site", ignore_errors=True)
        result = tebuild(*command, cwd=self.folder, env=self.env, code=None)
        return re.findall(
            r"/ext-1.0.*: it is not what is asked for now: (.*) \[", result.stderr
        ), result.returncode

    def change(self, kind, rng):
        if kind == "index":
            self.index = {"staging": "real", "real": "staging"}[self.index]
        elif kind == "lock":
            packages = json.loads(next(self.folder.glob("dist/ext-*/manifest.json")).read_text())[
                "made_from"
            ]["packages"]
            [(key, pins)] = [(key, pins) for key, pins in packages.items() if "ingredient" in pins]
            pins = re.sub(r"ingredient==(.)", lambda old: f"ingredient=={3 - int(old[1])}", pins).split()
            lock = {"format": 1, "base_images": {}, "packages": {key: pins}}
            (self.folder / "tebuild.lock").write_text(json.dumps(lock))
        else:
            self.values[kind] = str(rng.randrange(1, 10**6))
            self.write()
        if kind == "core":
            self.build("--wheel=core")


@pytest.fixture
def release(podman, tmp_path):
    for index in ("staging", "real"):
        for version in "12":
            files = {"ingredient.py": f"ORIGIN = '{index} {version}'"}
            write_wheel(tmp_path / "indexes" / index / "ingredient", files, "ingredient", version=version)
    with serve_folder(tmp_path / "indexes") as indexes, GitHub() as github:
        github.add_release("v1.0")
        yield Release(podman, tmp_path / "project", indexes, github)


# Each input, with the exit code of `publish` and `index`, and what all three commands must name.
CHANGES = {
    "text": (0, "the source has changed"),
    "flavour": (1, "it was built with flavour="),
    "setting": (1, "`env.SETTING` has changed"),
    "lock": (1, "the lock file pins ingredient=="),
    "index": (0, "the package index has changed"),
    "core": (1, "which it needs, has changed"),
    "comment": (0, ""),
}


@pytest.mark.parametrize("seed", [1, pytest.param(2, marks=pytest.mark.release)])
def test_every_command_names_the_same_differences_after_a_random_change(release, seed):
    rng = random.Random(seed)
    before = release.build()
    for kind in rng.sample(sorted(CHANGES), len(CHANGES)):
        code, expected = CHANGES[kind]
        contents = members_of(before["file"])["ext.py"]
        release.change(kind, rng)
        published = release.named_by("publish", "--tag=v1.0", "--dry-run")
        assert published == release.named_by("index"), kind
        after = release.build()
        assert ("; ".join(published[0]), published[1]) == (after["rebuilt_because"], code), kind
        assert expected in after["rebuilt_because"]
        if after["result"] == "unchanged":
            assert (
                release.build("--rebuild", "--id", after["id"])["manifest"]["sha256"]
                == after["manifest"]["sha256"]
            )
        assert (members_of(after["file"])["ext.py"] == contents) == (after["result"] == "unchanged"), kind
        assert release.named_by("index") == ([], 0), kind
        before = after


@pytest.mark.release
def test_locking_the_packages_of_the_last_build_installs_and_compiles_nothing(podman, tmp_path):
    file = tiny_project(
        tmp_path / "project", {"pyproject.toml": '[build-system]\nrequires = ["setuptools"]\n'}
    )
    options = (file, "--no-smoke-test", "--out", tmp_path / "out")
    first = only(podman.wheel(*options))
    locking = podman.tebuild("lock", file)
    pyproject = b'[build-system]\r\n# Why\r\nrequires = ["SetupTools"]\r\n'
    (file.parent / "pyproject.toml").write_bytes(pyproject)
    result = podman.tebuild("wheel", *options, "--locked", "--json")
    [second] = json.loads(result.stdout)["targets"]
    assert not re.search(r"installing \w+ for", locking.stderr + result.stderr)
    assert (second["manifest"]["usage"]["cache_hits"], second["manifest"]["usage"]["cache_misses"]) == (
        "2",
        "0",
    )
    assert second["manifest"]["sha256"] == first["manifest"]["sha256"]


def test_the_finished_wheel_must_have_the_expected_version(podman, tmp_path):
    rename = 'cd "${TEBUILD_BUILT_FILE%/*}" && python -m wheel unpack *.whl && rm *.whl && mv tiny-1.0/tiny-{1,2}.0.dist-info'
    rename += " && sed -i 's/^Version: .*/Version: 2.0/' tiny-1.0/*/METADATA && python -m wheel pack tiny-1.0 && rm -r tiny-1.0"
    file = tiny_project(tmp_path, wheel={"after_build": ["bash", "-c", rename]})
    outcome = only(podman.wheel(file, "--expect-version=1.0", cwd=tmp_path, code=1))
    assert "the finished file is version 2.0, not 1.0" in outcome["message"]


def test_a_warning_stays_with_its_wheel(podman, tmp_path):
    tiny_project(tmp_path)
    write_release_file(tmp_path, wheel={"env": {"CFLAGS": "-march=native"}})
    built = only(podman.wheel("--no-smoke-test", cwd=tmp_path))
    assert [finding["rule"] for finding in built["manifest"]["findings"]] == ["march-native"]
    again = podman.tebuild("wheel", "--no-smoke-test", cwd=tmp_path).stdout
    assert "unchanged" in again and "[march-native]" in again
    with GitHub() as github:
        github.add_release("v1.0")
        options = ("--tag=v1.0", "--repository=acme/demo")
        assert "[march-native]" in tebuild("publish", *options, cwd=tmp_path, env=github.env).stderr


def test_index_refuses_what_the_file_no_longer_asks_for(release):
    release.build()
    file = release.folder / "tebuild.yaml"
    text = file.read_text()
    for old, new, options, rule in [
        ("{name: ext,", "{name: other,", [], "other-recipe"),
        ("source: ext\n", "source: ext\n    max_size: 1kB\n", [], "stale-wheel"),
        ('core, env: {SETTING: "0"', 'core, env: {SETTING: "1"', ["--wheel=ext"], "other-needs"),
    ]:
        file.write_text(text.replace(old, new))
        assert f"[{rule}]" in tebuild("index", *options, cwd=release.folder, env=release.env, code=1).stderr
    for folder in "ab":
        shutil.copytree(next(release.folder.glob("dist/core-*")), release.folder / folder)
    [core] = release.folder.glob("a/*.whl")
    file.write_text(text.replace("source: core,", f"prebuilt: a/{core.name},"))
    release.build()
    assert release.named_by("index") == ([], 0)
    file.write_text(text.replace("source: core,", f"prebuilt: b/{core.name},"))
    [difference], code = release.named_by("index")
    assert difference.endswith("which it needs, has changed") and code == 1
