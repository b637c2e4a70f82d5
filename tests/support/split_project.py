"""A project in the shape of Transformer Engine: a core, an extension with an sdist, and a metapackage.

The core calls an NCCL function that is newer than torch's, behind a version check, and throws into its extension.
"""

import json

from .engines import HOST
from .projects import write_files

NEWER_FUNCTION = "ncclWinGetUserPtr"
CORE = f"""
#include <nccl.h>
#include <stdexcept>
__global__ void fill(int* x) {{ *x = 1; }}
extern "C" void launch(int* x) {{ fill<<<1, 1>>>(x); }}
extern "C" void fail() {{ throw std::runtime_error("from the core"); }}
extern "C" int uncaught() {{ return std::uncaught_exceptions(); }}
extern "C" void guarded(void** pointer) {{
  int version = 0;
  ncclGetVersion(&version);
  if (version >= 23000) {NEWER_FUNCTION}(nullptr, nullptr, pointer);
}}
"""
CORE_SETUP = """
import subprocess
from setuptools import Distribution, setup

class Binary(Distribution):
    def has_ext_modules(self):
        return True

library = ["-shared", "-Xcompiler=-fPIC", "-Xlinker=-z,lazy,-soname,libsplit.so", "-o", "split_core/libsplit.so"]
subprocess.run(["nvcc", "-std=c++17", "core.cu", "-lnccl", *library], check=True)
setup(name="split_core", version="1.0", packages=["split_core"], package_data={"": ["*.so"]}, distclass=Binary)
"""
LOAD_CORE = "import ctypes, os\nctypes.CDLL(os.path.join(__path__[0], 'libsplit.so'), os.RTLD_LAZY | os.RTLD_GLOBAL)\n"
EXTENSION = """
#include <Python.h>
#include <stdexcept>
#include "core.h"
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "native"};
PyMODINIT_FUNC PyInit_native(void) {
  try { fail(); } catch (const std::runtime_error&) {}
  if (uncaught() != 0 || std::uncaught_exceptions() != 0)
    return PyErr_Format(PyExc_ImportError, "two C++ runtimes: %d, %d", uncaught(), std::uncaught_exceptions());
  return PyModuleDef_Init(&module);
}
"""
EXTENSION_SETUP = """
import getpass, sysconfig
from setuptools import Extension, setup
getpass.getuser()
core = sysconfig.get_path("platlib") + "/split_core"
native = Extension("split_ext.native", ["module.cpp"], libraries=["split"], library_dirs=[core],
                   extra_compile_args=["-std=c++17"])
setup(name="split_ext", version="1.0", packages=["split_ext"], ext_modules=[native])
"""
FILES = {
    "core/setup.py": CORE_SETUP,
    "core/core.cu": CORE,
    "core/split_core/__init__.py": LOAD_CORE,
    "ext/setup.py": EXTENSION_SETUP,
    "ext/MANIFEST.in": "include core.h\n",
    "ext/core.h": 'extern "C" { void fail(); int uncaught(); }\n',
    "ext/module.cpp": EXTENSION,
    "ext/split_ext/__init__.py": "import split_core\nfrom . import native\n",
    "meta/setup.py": 'import setuptools\nsetuptools.setup(name="split", version="1.0", long_description="Split")\n',
}
WAIVER = {"rule": "undefined-symbol", "match": [NEWER_FUNCTION]}


def split_project(folder, core=None, ext=None, files=None):
    """Returns the release file."""
    release = {
        "project": {"name": "split"},
        "matrix": {"python": ["3.12"], "torch": ["2.11.0"], "cuda": ["13.0"], "arch": [HOST], "sm": "90;100"},
        "wheels": {
            "core": {
                "directory": "core",
                "package": "split_core",
                "cuda_components": ["nccl==2.30.4"],
                "waive": [WAIVER],
                "publish_to": ["pypi"],
                **(core or {}),
            },
            "ext": {
                "directory": "ext",
                "package": "split_ext",
                "asset": "{package}-{version}+torch{torch_minor}-{python_tag}-{abi_tag}-linux_{arch}.whl",
                "needs": ["core", "meta"],
                "test": {"imports": ["split_ext"]},
                **(ext or {}),
            },
        },
        "companions": {
            "meta": {"directory": "meta", "package": "split", "publish_to": ["pypi"]},
            "sdist": {"kind": "sdist", "directory": "ext", "package": "split_ext", "publish_to": ["pypi"]},
        },
    }
    write_files(folder, {**FILES, **(files or {}), "tebuild.yaml": json.dumps(release)})
    return folder / "tebuild.yaml"
