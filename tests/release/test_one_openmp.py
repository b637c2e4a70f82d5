"""A bundled core beside the real torch. tests/agent/test_relink.py has the same with small libraries."""

import json

from support.engines import HOST
from support.projects import checks_of, write_files
from support.shipping import members

CORE = """
#include <omp.h>
__global__ void fill(int* x) { *x = 1; }
extern "C" void launch(int* x) { fill<<<1, 1>>>(x); }
extern "C" int threads() { return omp_get_max_threads(); }
"""
SETUP = """
import subprocess
from setuptools import Distribution, setup

class Binary(Distribution):
    def has_ext_modules(self):
        return True

subprocess.run({command!r}, shell=True, check=True)
setup(name="{name}", version="1.0", packages=["{name}"], package_data={{"": ["*.so"]}}, distclass=Binary)
"""
LINK_CORE = "nvcc -shared -cudart shared -Xcompiler=-fPIC,-fopenmp core.cu -o core/libcore.so"
LINK_EXTENSION = "gcc -shared -fPIC -fopenmp ext.c -L/opt/tebuild/site/core -lcore -o ext/libext.so"
EXTENSION = (
    "#include <omp.h>\nint threads(void);\nint both(void) { return 10 * threads() + omp_get_max_threads(); }"
)
# The core comes first, which is the order in which its own copy could win.
CHECK = """
import core, ctypes, torch
torch.set_num_threads(7)
assert ctypes.CDLL(__path__[0] + "/libext.so").both() == 77
assert len({line.split()[-1] for line in open("/proc/self/maps") if "libgomp" in line}) == 1
"""


def test_a_core_shares_openmp_with_torch_and_loads_without_it(podman, tmp_path):
    keys = {"bundle": True, "cuda_runtime": "pip", "platform": "manylinux"}
    release = {
        "project": {"name": "omp"},
        "matrix": {"python": "3.12", "torch": "2.11.0", "cuda": "13.0", "arch": HOST, "sm": "90"},
        "wheels": {
            "core": {"directory": "core", "package": "core", **keys, "test": {"imports": ["core"]}},
            "ext": {
                "directory": "ext",
                "needs": ["core"],
                **keys,
                "pin_torch": True,
                "test": {"imports": ["ext"]},
            },
        },
    }
    files = {
        "core/setup.py": SETUP.format(name="core", command=LINK_CORE),
        "core/core.cu": CORE,
        "core/core/__init__.py": "import ctypes\nassert ctypes.CDLL(__path__[0] + '/libcore.so').threads() > 0",
        "ext/setup.py": SETUP.format(name="ext", command=LINK_EXTENSION),
        "ext/ext.c": EXTENSION,
        "ext/ext/__init__.py": CHECK,
    }
    write_files(tmp_path / "p", {**files, "tebuild.yaml": json.dumps(release)})
    core, extension = podman.wheel(tmp_path / "p/tebuild.yaml", "--out", tmp_path / "out").values()
    assert checks_of(core)["smoke-test"] == checks_of(extension)["smoke-test"] == "passed"
    copies = [name for each in (core, extension) for name in members(each["file"]) if ".libs/" in name]
    assert copies == ["core.libs/libgomp.so.1"]
