"""A core with one kernel and an extension that needs it, small enough to build in seconds."""

import json

from .engines import HOST
from .projects import tiny_project, write_files

CORE_SETUP = """
import subprocess
from setuptools import Distribution, setup

class Binary(Distribution):
    def has_ext_modules(self):
        return True

subprocess.check_call("nvcc -arch=sm_90 -shared -Xcompiler -fPIC fill.cu -o tiny_core/libcore.so".split())
setup(name="tiny_core", version="1.0", packages=["tiny_core"], package_data={"": ["*.so"]}, distclass=Binary)
"""
KERNEL = '__global__ void fill(int* x) { *x = 42; }\nextern "C" void run(int* x) { fill<<<1, 1>>>(x); }\n'


def gpu_project(folder, test=None, python="3.12", arch=HOST, **sections):
    """`test` adds to the extension's. Returns the release file."""
    tiny_project(folder / "ext").unlink()
    release = {
        "project": {"name": "tiny"},
        "matrix": {"python": [python], "cuda": ["13.0"], "arch": [arch], "sm": ["90"]},
        "wheels": {
            "core": {"directory": "core", "package": "tiny_core", "test": {"imports": ["tiny_core"]}},
            "ext": {"directory": "ext", "package": "tiny", "test": {"imports": ["tiny"], **(test or {})}},
        },
        **sections,
    }
    files = {"core/setup.py": CORE_SETUP, "core/fill.cu": KERNEL, "core/tiny_core/__init__.py": ""}
    write_files(folder, {**files, "tebuild.yaml": json.dumps(release)})
    return folder / "tebuild.yaml"
