"""Tiny projects that build in seconds."""

import difflib
import json
import subprocess
import textwrap
from pathlib import Path

from . import tebuild
from .engines import HOST

MODULE = """
#include <Python.h>
int answer(void);
static PyObject* call(PyObject* self, PyObject* unused) { return PyLong_FromLong(answer()); }
static PyMethodDef methods[] = {{"answer", call, METH_NOARGS, NULL}, {NULL}};
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "tiny", NULL, 0, methods};
PyMODINIT_FUNC PyInit_tiny(void) { return PyModuleDef_Init(&module); }
"""
SETUP = """
import glob
from setuptools import Extension, setup
{prelude}
sources = sorted(glob.glob("**/*.c", recursive=True) + glob.glob("*.cpp"))
setup(name="tiny", version="1.0", ext_modules=[Extension("tiny", sources)])
"""


def write_files(folder, files):
    for name, text in files.items():
        path = Path(folder, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text))


def write_release_file(folder, row=None, wheel=None, **sections):
    release = {
        "project": {"name": "tiny"},
        "tuples": [{"python": "3.12", "arch": HOST, **(row or {})}],
        "wheels": {"ext": {"test": {"imports": ["tiny"]}, **(wheel or {})}},
        **sections,
    }
    write_files(folder, {"tebuild.yaml": json.dumps(release)})
    return Path(folder, "tebuild.yaml")


def tiny_project(folder, files=None, prelude="", **release):
    """A C extension with no CUDA. `prelude` runs at the top of setup.py. Returns the release file."""
    defaults = {"module.c": MODULE, "answer.c": "int answer(void) { return 42; }\n"}
    write_files(
        folder, {**defaults, "setup.py": SETUP.format(prelude=textwrap.dedent(prelude)), **(files or {})}
    )
    return write_release_file(folder, **release)


def git(folder, *args):
    identity = [
        "-c",
        "user.name=tests",
        "-c",
        "user.email=tests@example.invalid",
        "-c",
        "protocol.file.allow=always",
    ]
    subprocess.run(["git", "-C", folder, *identity, *args], check=True, capture_output=True)


def commit_all(folder):
    git(folder, "init")
    git(folder, "add", "--all")
    git(folder, "commit", "--message=Start")


def patch_of(name, old, new):
    """The patch that changes one file's text from `old` to `new`."""
    lines = difflib.unified_diff(old.splitlines(True), new.splitlines(True), f"a/{name}", f"b/{name}")
    return "".join(lines)


def snapshot(folder):
    return {path: (path.stat().st_mtime_ns, path.stat().st_size) for path in Path(folder).rglob("*")}


def wheels_in(folder):
    return sorted(path.name for path in Path(folder).rglob("*.whl") if path.parent.name != "rejected")


def only(outcomes):
    (outcome,) = outcomes.values()
    return outcome


def checks_of(outcome):
    return {check["name"]: check["result"] for check in outcome["manifest"]["checks"]}


def sass_of(outcome):
    return json.loads(tebuild("inspect", "--json", outcome["file"]).stdout)["sass"]
