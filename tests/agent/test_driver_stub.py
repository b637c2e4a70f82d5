"""The stub of the GPU driver that a test gets, under the real loader."""

import subprocess
import sys

from support.engines import HOST
from support.projects import write_files
from support.wheels import linked_library

from agent import driver_stub

NAMES = [f"cuFunction{number}" for number in range(500)]
HEADER = "".join(f"CUresult CUDAAPI {name}(int);\n" for name in NAMES) + "#define cuMemAlloc cuMemAlloc_v2\n"
CALL = """
import ctypes, os, sys
driver, user = ctypes.CDLL("libcuda.so.1"), ctypes.CDLL("./libuser.so")
print(os.path.exists("called"), user.allocate(), os.path.exists("called"), hasattr(driver, "cuUnknown"))
print({getattr(driver, name)(0) for name in sys.argv[1:]})
"""


def test_every_declared_function_refuses_and_leaves_a_mark(tmp_path):
    nvml = "nvidia/cu13/lib/stubs/libnvidia-ml.so"
    write_files(tmp_path / "site", {"nvidia/cu13/include/cuda.h": HEADER, nvml: "NVML"})
    driver_stub.write(tmp_path / "stubs", tmp_path / "site", HOST, tmp_path / "called")
    source = 'extern "C" { int cuMemAlloc_v2_ptds(); int allocate() { return cuMemAlloc_v2_ptds(); } }'
    (tmp_path / "libuser.so").write_bytes(linked_library(source))
    env = {"LD_PRELOAD": str(tmp_path / "stubs/libcuda.so.1")}
    printed = subprocess.check_output([sys.executable, "-c", CALL, *NAMES], cwd=tmp_path, env=env, text=True)
    assert printed.splitlines() == ["False 34 True False", "{34}"]
    assert (tmp_path / "stubs/libnvidia-ml.so.1").read_text() == "NVML"


def test_without_cudas_headers_there_is_no_stub(tmp_path):
    driver_stub.write(tmp_path / "stubs", tmp_path / "site", HOST, tmp_path / "called")
    assert not list((tmp_path / "stubs").iterdir())
