"""`before_build`, `after_build` and `test.command` in real containers."""

import zipfile

import pytest
from support.engines import FOREIGN, HOST
from support.projects import (
    MODULE,
    checks_of,
    only,
    snapshot,
    tiny_project,
    wheels_in,
    write_files,
    write_release_file,
)

PROJECT = {
    "setup.py": """
        from setuptools import Extension, setup
        setup(name="demo", version=open("VERSION").read(), packages=["demo"], ext_modules=[Extension("tiny", ["tiny.c"])])
        """,
    "VERSION": "0",
    "tiny.c": MODULE + "int answer(void) { return 42; }\n",
    "demo/__init__.py": "from tiny import answer",
    "demo/forgotten/__init__.py": "",
    "tests/expected.txt": "42",
    "tests/test_demo.py": """
        import importlib.util, shutil, sys, unittest
        sys.path.insert(0, ".")
        import demo
        class Test(unittest.TestCase):
            def test_the_wheel_is_what_runs(self):
                assert "site-packages" in demo.__file__ and demo.answer() == int(open("tests/expected.txt").read())
                assert not importlib.util.find_spec("demo.forgotten") and not shutil.which("gcc")
        """,
}
STAMP = ["python", "-c", "import sys; open('VERSION', 'w').write(sys.argv[1])", "{stamp}"]
COMMENT = "import os, sys, zipfile\nwith zipfile.ZipFile(os.environ['TEBUILD_BUILT_FILE'], 'a') as z: z.comment = sys.argv[1].encode()"
UNITTEST = ["python", "-m", "unittest", "tests/test_demo.py"]


def build(podman, folder, command, code=0, **hooks):
    write_files(folder / "project", PROJECT)
    wheel = {"test": {"command": command, "imports": ["demo"]}, **hooks}
    file = write_release_file(folder / "project", {"stamp": "1.5"}, wheel)
    before = snapshot(folder / "project")
    outcome = only(podman.wheel(file, "--out", folder / "out", code=code))
    assert snapshot(folder / "project") == before
    return outcome


def test_hooks_change_the_wheel_and_the_tests_run_against_it(podman, tmp_path):
    after = [["true"], ["python", "-c", COMMENT, "$(id); 'text'"]]
    outcome = build(podman, tmp_path, UNITTEST, before_build=STAMP, after_build=after)
    assert outcome["manifest"]["version"] == "1.5" and checks_of(outcome)["test-command"] == "passed"
    assert zipfile.ZipFile(outcome["file"]).comment == b"$(id); 'text'"


@pytest.mark.release
def test_a_module_that_only_the_source_has_fails_the_test(podman, tmp_path):
    outcome = build(podman, tmp_path, ["python", "-c", "import demo.forgotten"], code=1)
    assert outcome["cause"] == "test failed" and wheels_in(tmp_path / "out") == []
    assert "`test.command` failed" in outcome["message"] and "demo.forgotten" in outcome["message"]


@pytest.mark.release
@pytest.mark.parametrize("arch", [HOST, FOREIGN])
def test_a_build_can_load_the_libraries_that_it_links(podman, tmp_path, arch):
    load = ["python", "-c", "import ctypes; ctypes.CDLL('libcudart.so.13'); ctypes.CDLL('libpng16.so.16')"]
    wheel = {"before_build": load, "libraries": ["libpng"], "test": {}}
    file = tiny_project(tmp_path, row={"cuda": "13.0", "arch": arch}, wheel=wheel)
    assert only(podman.wheel(file, "--no-smoke-test", cwd=tmp_path))["result"] == "built"


def test_a_hook_that_cannot_start_is_named(podman, tmp_path):
    outcome = build(podman, tmp_path, UNITTEST, code=1, before_build=["no-such-tool"])
    assert "`before_build` cannot start no-such-tool" in outcome["message"]
