"""The compilers and the CUDA_HOME that a build finds in its container."""

import json
import os
import subprocess
import sys

import pytest
from agent.build import cuda_home, toolchain, wrapping
from agent.protocol import output_of
from agent.tasks.build import BuildRequest
from support.agent_container import THIS_PYTHON, record, write_program
from support.compiler_wrapper import native_programs
from support.engines import HOST
from support.projects import write_files

from agent import interpreter, protocol

CUDA_H = "#define cuMemAlloc cuMemAlloc_v2\nCUresult CUDAAPI cuInit(unsigned flags);\n"
STUB_ERROR = 34


def with_native_programs(folder):
    """The programs are where tebuild puts those that it brings."""
    folder.mkdir()
    (folder / HOST).symlink_to(native_programs().name)
    return folder


@pytest.fixture
def set_up(container, monkeypatch):
    (container / "etc").mkdir()
    monkeypatch.setattr(wrapping, "SOURCE", with_native_programs(container / "native"))
    os.environ["TEBUILD_WRAPPER"] = str(wrapping.FOLDER)
    return lambda **fields: toolchain.set_up(record(BuildRequest, **THIS_PYTHON | fields, jobs=1))


def test_every_name_of_the_compiler_leads_to_the_cache(set_up, container):
    env = set_up()
    write_files(container, {"a.c": "int a;"})
    for compiler in (env["CC"], toolchain.BIN / "cc", toolchain.BIN / f"{HOST}-linux-gnu-gcc"):
        subprocess.run([compiler, "-c", "a.c"], cwd=container, env=os.environ | env, check=True)
    events = map(json.loads, toolchain.WRAPPER_EVENTS.read_text().splitlines())
    assert [event["hit"] for event in events if "hit" in event] == [False, True, True]


def test_no_flag_needs_to_name_the_version_of_python(set_up):
    set_up(python="3.12", python_program=f"{protocol.ROOT}/packages/python/bin/python")
    assert toolchain.wrapper_config().paths == {
        f"{interpreter.VENV}/lib/python3.12/site-packages": str(interpreter.SITE),
        f"{protocol.ROOT}/packages/python/include/python3.12": f"{protocol.ROOT}/python-include",
    }


def test_the_identity_changes_with_the_toolchain_and_not_with_the_row(set_up):
    set_up(toolchain_identity="gcc 13", label="one row")
    requests = [
        record(BuildRequest, toolchain_identity=each, label="another") for each in ("gcc 13", "gcc 14")
    ]
    same, other = map(toolchain.identity_of_toolchain, requests)
    assert same == toolchain.wrapper_config().identity != other


def test_an_absent_tool_never_finds_its_own_wrapper(container):
    assert toolchain.find_tool(record(BuildRequest), "no-such-tool") == "/usr/bin/no-such-tool"


def test_in_a_cross_build_uname_names_the_target_and_only_binaries_are_emulated(container):
    other = "aarch64" if HOST == "x86_64" else "x86_64"
    write_program(container / f"usr/bin/qemu-{other}-static", "echo emulated")
    write_program(container / "script", "echo native")
    env = toolchain.set_up_cross_build(record(BuildRequest, arch=other, emulator=str(container)))
    assert output_of(toolchain.BIN / "uname", "-m") == f"{other}\n"
    assert output_of(toolchain.BIN / "run-on-target", "/bin/true") == "emulated\n"
    assert output_of(toolchain.BIN / "run-on-target", container / "script") == "native\n"
    assert f"CMAKE_SYSTEM_PROCESSOR {other}" in output_of("cat", env["CMAKE_TOOLCHAIN_FILE"])


@pytest.mark.parametrize(
    ("toolkit", "target"),
    [
        ("nvcc/nvidia/cu13", "libraries/nvidia/cu13"),
        ("nvcc", f"nvcc/targets/{cuda_home.TARGET_NAMES[HOST][0]}"),
    ],
    ids=["PyPI", "conda"],
)
def test_cuda_home_has_the_usual_layout_and_a_driver_stub_to_link_with(set_up, container, toolkit, target):
    write_program(container / toolkit / "bin/nvcc", "echo -fdevice-syntax-only")
    write_files(container / toolkit, dict.fromkeys(["bin/ptxas", "bin/nvcc.profile", "nvvm/bin/cicc"], ""))
    libraries = ["lib/libcudart.so.13", "lib/stubs/libcuda.so", "lib/stubs/libnvidia-ml.so"]
    write_files(container / target, {"include/cuda.h": CUDA_H, **dict.fromkeys(libraries, "")})
    write_files(container, {"libraries/nvidia/cudnn/include/cudnn.h": ""})
    env = set_up(nvcc=f"{container}/nvcc", cuda_libraries=[f"{container}/libraries"], rehearsal=True)

    for name in ("bin/ptxas", "nvvm/bin/cicc", "include/cudnn.h", "include/cccl", "lib/libcudart.so"):
        assert (cuda_home.USUAL_HOME / name).exists(), name
    assert cuda_home.USUAL_HOME.samefile(env["CUDA_HOME"]) and toolchain.wrapper_config().nvcc_has_syntax_only

    write_files(
        container,
        {
            "a.c": "int cuInit(int), cuMemAlloc_v2_ptds(void);\nint a() { return cuInit(cuMemAlloc_v2_ptds()); }"
        },
    )
    link = [toolchain.PLAIN / "gcc", "-shared", "-fPIC", "-Wl,--no-undefined", "a.c", "-lcuda"]
    subprocess.run(link, cwd=container, check=True)
    assert "[libcuda.so.1]" in output_of("readelf", "--dynamic", container / "a.out")
    call = f"import ctypes; print(ctypes.CDLL('{cuda_home.STUBS}/libcuda.so').cuInit(0))"
    assert int(output_of(sys.executable, "-S", "-c", call)) == STUB_ERROR
