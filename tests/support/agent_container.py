"""Requests and files for tests that call the agent on the host, with the `container` fixture."""

import sys
import typing
import zipfile
from pathlib import Path

from .engines import HOST
from .projects import write_files

PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"
THIS_PYTHON = {"arch": HOST, "python": PYTHON, "python_program": sys.executable}


def record(kind, **fields):
    """One of the records of agent.tasks. Each field that is not given is empty."""
    types = typing.get_type_hints(kind)
    assert fields.keys() <= types.keys()
    return {
        name: record(each) if typing.is_typeddict(each) else each() for name, each in types.items()
    } | fields


def write_program(path, script):
    write_files(path.parent, {path.name: f"#!/bin/sh\n{script}\n"})
    path.chmod(0o755)


def write_zip(path, files):
    path.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path, "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)


def installed(name, version, files=(), requires=()):
    """The files of an installed package. Each of `files` contains the package's version."""
    info = f"{name}-{version}.dist-info"
    metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
    return {
        **dict.fromkeys(files, version),
        f"{info}/METADATA": metadata + "".join(f"Requires-Dist: {each}\n" for each in requires),
        f"{info}/RECORD": "".join(f"{file},,\n" for file in files),
        f"{info}/WHEEL": "Wheel-Version: 1.0\n",
    }


def files_in(folder):
    return {str(path.relative_to(folder)) for path in Path(folder).rglob("*") if not path.is_dir()}
