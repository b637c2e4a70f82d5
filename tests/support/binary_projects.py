"""Tiny projects whose wheels have several binaries, each made by one call of the real compiler."""

import json
import re
from pathlib import Path

from .projects import write_files

SETUP = """
import json, os, subprocess, sysconfig
from setuptools import Distribution, setup

project = json.load(open("project.json"))
for number, (path, (code, flags)) in enumerate(project["binaries"].items()):
    os.makedirs(os.path.dirname(path), exist_ok=True)
    open(f"{number}.c", "w").write(code)
    flags = [flag.format(site=sysconfig.get_path("platlib")) for flag in flags]
    command = [project["compilers"].get(path, os.environ["CC"]), "-fPIC", "-I" + sysconfig.get_path("include"), f"{number}.c", "-o", path]
    subprocess.check_call([*command, "-Wl,--no-as-needed,-z,lazy", "-Lstubs", "-L" + project["name"], *flags])

class WithBinaries(Distribution):
    def has_ext_modules(self):
        return True

name = project["name"]
setup(name=name, version="1.0", packages=[name], distclass=WithBinaries, install_requires=project["requires"],
      **{"package_data": {name: ["*"]}, **project["more"]})
"""
BESIDE = "-Wl,-rpath,$ORIGIN"


def function(name, *calls):
    declared = "".join(f"int {each}(void);\n" for each in calls)
    return f"{declared}int {name}(void) {{ return 1{''.join(f' + {each}()' for each in calls)}; }}\n"


def constructor(body):
    return f"#include <stdlib.h>\n__attribute__((constructor)) static void start(void) {{ {body} }}\n"


def library(code, *flags):
    return code, ["-shared", *flags]


def module(name, *calls, flags=(), start=""):
    """`start` is C code that runs at its import."""
    definition = f'static PyModuleDef module = {{PyModuleDef_HEAD_INIT, "{name}"}};\n'
    init = f"PyMODINIT_FUNC PyInit_{name}(void) {{ {start} return PyModuleDef_Init(&module); }}\n"
    return library(f"#include <Python.h>\n{function(f'use_{name}', *calls)}{definition}{init}", *flags)


def link_stubs(*sonames):
    """Libraries to link against, which stay out of the wheel."""
    return {f"stubs/{soname}": library("", f"-Wl,-soname,{soname}") for soname in sonames}


def binary_project(folder, name, binaries, init="", requires=(), files=None, compilers=None, **more):
    """`binaries` maps a path to (C code, flags), in the order of building. `{site}` is site-packages.

    `compilers` maps a path to another compiler than $CC. `more` are arguments of setup().
    """
    project = {"name": name, "binaries": binaries, "requires": list(requires), "more": more}
    project["compilers"] = compilers or {}
    sources = {"setup.py": SETUP, "project.json": json.dumps(project), f"{name}/__init__.py": init}
    write_files(folder, {**sources, **(files or {})})


def smoke_test_of(outcome):
    (check,) = [check for check in outcome["manifest"]["checks"] if check["name"] == "smoke-test"]
    return check["detail"]


def findings_in(text):
    """(subject, severity, rule) of each finding that the smoke test printed. The subject is its first word."""
    found = re.findall(r"\.whl: (\w+): (?:each of )?([^\s,]+).* \[([\w-]+)\]$", text, re.MULTILINE)
    return {(subject, severity, rule) for severity, subject, rule in found}


def log_of(outcome):
    """The log of its tests."""
    file = outcome["log"] or Path(outcome["file"]).with_name("build.log")
    return Path(file).read_text().partition("--> pip install")[2]
