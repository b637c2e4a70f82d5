"""Repaired wheels where users meet them: on an old, bare system, and on an index."""

import base64
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import clean_environment, tebuild
from support.engines import FOREIGN, HOST, require
from support.projects import checks_of, only, tiny_project, write_files
from support.real_projects import EXAMPLE
from support.shipping import (
    auditwheel_report,
    libpng_project,
    member_ending,
    readelf,
    refusal,
    requirements_of,
)
from support.static_site import serve_folder

NATIVE = ["--only=cuda=13", f"--only=arch={HOST}"]
OLD_SUITE = os.environ.get("TEBUILD_TEST_OLD_DEBIAN", "bullseye")
INSTALL_AND_IMPORT = """
set -e
"$PYTHON" -m venv /venv
# This Python comes with a newer libstdc++, and it is the system's that is under test.
run() { LD_PRELOAD=$(echo /usr/lib/*/libstdc++.so.6) LD_LIBRARY_PATH=/given/stub /venv/bin/python -c "$1"; }
install() { /venv/bin/pip install --quiet --no-compile --no-index --find-links /given/wheels "$1"; }
install rowkit-cu13
run 'import importlib.util, rowkit; assert not importlib.util.find_spec("torch"); print("core alone")'
install rowkit-torch
run 'import rowkit_torch.selftest; print("exceptions crossed")'
"""
KERNEL = """
__global__ void fill(float* out) {
#pragma unroll
  for (int i = 0; i < 2000; ++i) out[i * blockDim.x + threadIdx.x] = out[i] * i;
}
"""
CMAKE = """
cmake_minimum_required(VERSION 3.25)
project(tiny LANGUAGES CXX CUDA)
add_library(by_cmake SHARED kernel.cu)
"""
# One library for each way in which a project can choose its GPUs, and one that does not choose.
BUILD_KERNELS = """
import subprocess
from setuptools import Distribution, setup
subprocess.check_call('''set -e
    cmake -S . -B made && cmake --build made && cp made/libby_cmake.so tiny/
    nvcc -shared -Xcompiler -fPIC kernel.cu -o tiny/libby_default.so
    nvcc -shared -Xcompiler -fPIC kernel.cu -o tiny/libby_hand.so -gencode arch=compute_80,code=sm_80 -gencode arch=compute_90,code=sm_90
''', shell=True)
class Binary(Distribution):
    def has_ext_modules(self): return True
setup(name="tiny", version="1.0", packages=["tiny"], package_data={"tiny": ["*.so"]}, distclass=Binary)
"""


def run(*command):
    return subprocess.run(
        command, check=True, env=clean_environment(), stdout=subprocess.PIPE, text=True
    ).stdout


@pytest.fixture(scope="module")
def shipped_example(podman, tmp_path_factory):
    out = tmp_path_factory.mktemp("example")
    return out, *podman.wheel(EXAMPLE, *NATIVE, "--out", out).values()


@pytest.fixture(scope="module")
def old_debian(podman, tmp_path_factory):
    require(shutil.which("mmdebstrap"), "mmdebstrap")
    name, archive = (
        f"localhost/tebuild-test-{OLD_SUITE}:{os.getpid()}",
        tmp_path_factory.mktemp("old") / "root.tar",
    )
    run("mmdebstrap", "--quiet", "--variant=apt", OLD_SUITE, archive, "http://deb.debian.org/debian")
    podman.call("import", archive, name)
    yield name
    podman.call("rmi", name)


def test_the_examples_extension_is_manylinux_2_28_and_its_exceptions_are_caught(shipped_example):
    _, _, extension = shipped_example
    assert extension["file"].endswith(f"-manylinux_2_28_{HOST}.whl")
    assert int(auditwheel_report(extension["file"])["sym_tag"].split("_")[2]) <= 28
    (smoke_test,) = [check for check in extension["manifest"]["checks"] if check["name"] == "smoke-test"]
    assert smoke_test["result"] == "passed" and "rowkit_torch.selftest" in smoke_test["detail"]


def test_pip_installs_the_example_by_name_on_an_old_debian(shipped_example, old_debian, podman, tmp_path):
    out, core, extension = shipped_example
    platforms = [
        f"--platform=manylinux{level}_{HOST}" for level in ("_2_28", "_2_27", "_2_25", "_2_18", "2014")
    ]
    options = ["--quiet", "--only-binary=:all:", "--python-version=3.12", f"--dest={tmp_path}/wheels"]
    run(sys.executable, "-m", "pip", "download", *options, *platforms, core["file"], extension["file"])
    selection = [EXAMPLE, *NATIVE, "--wheel=core", "--out", out]
    stub = podman.tebuild("shell", *selection, "-c", 'base64 "$CUDA_HOME/lib64/stubs/libcuda.so.1"').stdout
    (tmp_path / "stub").mkdir()
    (tmp_path / "stub/libcuda.so.1").write_bytes(base64.b64decode(stub))
    python = only(podman.wheel(*selection, "--dry-run"))["parts"]["python"]["path"]
    printed = podman.call(
        *["run", "--rm", "--network=none", f"--env=PYTHON={python}/bin/python3"],
        # Podman's own limits may be above this machine's.
        *["--ulimit=nofile=1024:1024", "--ulimit=nproc=1024:1024"],
        *["--volume=tebuild-packages:/opt/tebuild/packages:ro", f"--volume={tmp_path}:/given:ro"],
        *[old_debian, "sh", "-c", INSTALL_AND_IMPORT],
    )
    assert printed.splitlines() == ["core alone", "exceptions crossed"]


@pytest.mark.parametrize("arch", [HOST, FOREIGN])
def test_a_project_with_libpng_is_manylinux_on_each_arch(podman, tmp_path, arch):
    outcome = only(
        podman.wheel(libpng_project(tmp_path, {"arch": arch}, strip=True), "--out", tmp_path / "out")
    )
    assert checks_of(outcome)["smoke-test"] == "passed"
    tag = auditwheel_report(outcome["file"])["overall_tag"]
    assert tag.startswith("manylinux_") and tag.endswith(arch) and outcome["file"].endswith(f"-{tag}.whl")


@pytest.mark.parametrize("python", ["3.9", "3.13t"])
def test_repair_does_not_depend_on_the_rows_python(podman, tmp_path, python):
    outcome = only(podman.wheel(libpng_project(tmp_path, {"python": python}), "--out", tmp_path / "out"))
    assert checks_of(outcome)["smoke-test"] == "passed"


def test_two_locked_repairs_give_the_same_bytes(podman, tmp_path):
    file = libpng_project(tmp_path / "source", strip=True)
    podman.tebuild("lock", file)
    first, second = (
        only(
            podman.wheel(
                file,
                "--locked",
                "--no-smoke-test",
                "--out",
                tmp_path / name,
                "--cache",
                tmp_path / f"{name}-cache",
            )
        )
        for name in ("first", "second")
    )
    assert Path(first["file"]).read_bytes() == Path(second["file"]).read_bytes()


def test_a_library_that_is_not_on_conda_forge_stops_the_build_before_it_compiles(podman, tmp_path):
    file = libpng_project(tmp_path, libraries=["libpng >=99"])
    refused = refusal(podman, file, tmp_path / "out")
    assert "`libraries`" in refused


def test_a_binary_above_the_ceiling_names_the_key(podman, tmp_path):
    files = {
        "answer.c": "#include <stdlib.h>\nint answer(void) { return arc4random(); }\n"
    }  # from glibc 2.36
    file = tiny_project(tmp_path, files, wheel={"platform": "manylinux"})
    refused = refusal(podman, file, tmp_path / "out")
    assert "arc4random" in refused and "`manylinux`" in refused
    assert list(tmp_path.glob("out/*/rejected/*.whl"))


def test_a_requirement_that_torch_rules_out_stops_the_build_before_it_compiles(podman, tmp_path):
    row = {"torch": "2.11.0", "cuda": "13.0"}
    file = tiny_project(
        tmp_path, prelude="raise SystemExit(1)", row=row, wheel={"requires": ["nvidia-nccl-cu13<2"]}
    )
    refused = refusal(podman, file, tmp_path / "out")
    assert "nvidia-nccl-cu13<2" in refused and "`requires`" in refused


def test_the_cuda_12_core_finds_nvidias_packages(podman, tmp_path):
    core = only(podman.wheel(EXAMPLE, "--only=cuda=12", "--wheel=core", "--out", tmp_path))
    assert checks_of(core)["smoke-test"] == "passed"
    assert "nvidia-cublas-cu12>=12.8,<13" in requirements_of(core["file"])
    assert "$ORIGIN/../nvidia/cublas/lib" in readelf(
        member_ending(core["file"], ".so"), tmp_path, "--dynamic"
    )


def test_ptx_and_compression_reach_every_way_of_calling_nvcc(podman, tmp_path):
    require(shutil.which("cuobjdump"), "cuobjdump")
    files = {"setup.py": BUILD_KERNELS, "CMakeLists.txt": CMAKE, "kernel.cu": KERNEL, "tiny/__init__.py": ""}

    def build(name, **keys):
        file = tiny_project(tmp_path / "source", files, row={"cuda": "13.0", "sm": "80;90+PTX"}, wheel=keys)
        return Path(only(podman.wheel(file, "--no-smoke-test", "--out", tmp_path / name))["file"])

    plain, small = build("plain"), build("small", compress="size")
    for name in ("libby_cmake.so", "libby_default.so", "libby_hand.so"):
        (tmp_path / name).write_bytes(member_ending(small, name))
        listing = run("cuobjdump", "-lptx", tmp_path / name)
        assert ".sm_90.ptx" in listing and ".sm_80.ptx" not in listing, name
        assert len(member_ending(small, name)) < len(member_ending(plain, name)), name
    assert "compute_80" in tebuild("verify", small, "--sm=80+PTX", code=1).stdout


@pytest.fixture(scope="module")
def two_torches(podman, tmp_path_factory):
    """A folder with a real wheel for each of two torches, and empty stand-ins for those torches."""
    folder = tmp_path_factory.mktemp("two-torches")
    keys = {"pin_torch": True, "local_version": "torch{torch_minor}", "platform": "manylinux", "test": {}}
    tuples = [
        {"python": "3.12", "arch": "x86_64", "torch": torch, "cuda": cuda}
        for torch, cuda in (("2.8.0", "12.8"), ("2.11.0", "13.0"))
    ]
    file = tiny_project(folder / "source", wheel=keys, tuples=tuples)
    (folder / "index").mkdir()
    for outcome in podman.wheel(file, "--out", folder / "out").values():
        shutil.copy(outcome["file"], folder / "index")
    for version in ("2.8.0", "2.11.0"):
        files = {
            "METADATA": f"Metadata-Version: 2.1\nName: torch\nVersion: {version}\n",
            "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        }
        write_files(folder / version / f"torch-{version}.dist-info", files)
        run(sys.executable, "-m", "wheel", "pack", folder / version, "--dest-dir", folder / "index")
    return folder / "index"


@pytest.mark.parametrize("torch", ["2.8", "2.11"])
@pytest.mark.parametrize(
    "installer",
    [[sys.executable, "-m", "pip", "install"], ["uv", "pip", "install", "--python", sys.executable]],
    ids=["pip", "uv"],
)
def test_installers_choose_the_wheel_for_the_torch_that_is_asked_for(two_torches, tmp_path, installer, torch):
    with serve_folder(two_torches) as server:
        options = ["--no-index", "--find-links", server.url, "--python-version=3.12", "--only-binary=:all:"]
        run(*installer, *options, "--no-cache-dir", "--target", tmp_path, "tiny", f"torch=={torch}.0")
    assert [path.name for path in tmp_path.glob("tiny-*")] == [f"tiny-1.0+torch{torch}.dist-info"]
