"""The smoke test's checks on a plain virtual environment of this machine, with no container."""

import io
import os
import sysconfig
import venv
import zipfile

from elftools.elf.elffile import ELFFile

from .agent_container import PYTHON
from .agent_modules import agent_module
from .wheels import ARCH, library, write_wheel

first_use = agent_module("test.first_use")
SITE = f"lib/python{PYTHON}/site-packages"
# Python.h takes longer to compile than all the rest, and these never change: they are in the stable ABI.
MODULE = """
#include <cstdlib>
#include <unistd.h>
extern "C" {{
void *PyModuleDef_Init(void*), *PyImport_ImportModule(const char*);
static struct {{ long references = 1; void* base[4]; const char* name = "m"; void* rest[7]; }} definition;
void* PyInit_{name}() {{ {body}; return PyModuleDef_Init(&definition); }}
}}
"""


def module(name, body="", before="", **options):
    """An extension module. `body` is C++ that runs at its import."""
    return library(before + MODULE.format(name=name, body=body), **options)


def importing(name):
    return f'if (!PyImport_ImportModule("{name}")) return nullptr'


def described(path, contents):
    """What tebuild tells the agent of a library."""
    elf = ELFFile(io.BytesIO(contents))
    tags = list(elf.get_section_by_name(".dynamic").iter_tags())
    symbols = list(elf.get_section_by_name(".dynsym").iter_symbols())
    imports = [each for each in symbols if each["st_shndx"] == "SHN_UNDEF"]
    return {
        "path": path,
        "installed": f"{SITE}/{path}",
        "soname": next((tag.soname for tag in tags if tag["d_tag"] == "DT_SONAME"), ""),
        "needed": [tag.needed for tag in tags if tag["d_tag"] == "DT_NEEDED"],
        "imports": [each.name for each in imports if each["st_info"]["bind"] == "STB_GLOBAL"],
        "versions": [],
        "is_importable": any(each.name.startswith("PyInit_") for each in symbols),
    }


def examine(folder, files, imports=(), beside=None, requires=(), framework="", **installation):
    """Installs the wheel `p` with these files, and the packages in `beside`. Returns the agent's result."""
    assert not sysconfig.get_config_var("Py_GIL_DISABLED"), "MODULE has the layout of a Python with a GIL"
    venv.create(folder / "venv", symlinks=True)
    wheels = [write_wheel(folder, theirs, name) for name, theirs in (beside or {}).items()]
    wheels.append(write_wheel(folder, files, requires=requires))
    for wheel in wheels:
        with zipfile.ZipFile(wheel) as archive:
            archive.extractall(folder / "venv" / SITE)
    (folder / "scratch").mkdir()
    libraries = [described(path, contents) for path, contents in files.items() if path.endswith(".so")]
    tested = {"file": wheels[-1].name, "package": "p", "version": "1.0", "libraries": libraries}
    places = {
        "python": "venv/bin/python",
        "prefix": "venv",
        "site": f"venv/{SITE}",
        "wheels": "",
        "scratch": "scratch",
    }
    env = {"PATH": os.environ["PATH"], "TEBUILD_DRIVER_MARK": f"{folder}/scratch/{first_use.DRIVER_MARK}"}
    settings = {"env": env, "seconds": 300, **installation}
    return first_use.examine(
        first_use.Installation(**{name: folder / path for name, path in places.items()}, **settings),
        {"wheels": [tested], "imports": list(imports), "framework": framework, "arch": ARCH},
    )
