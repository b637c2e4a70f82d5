"""A core that is compiled against a newer NCCL than torch's, and shares its C++ runtime with its extension."""

import json

import pytest
from support.engines import BASE_IMAGE, HOST
from support.projects import checks_of, only, tiny_project, write_files
from support.split_project import CORE, NEWER_FUNCTION, split_project


def rehearse(podman, file, *options, code=0):
    return podman.tebuild("wheel", file, "--rehearse", "--out", file.parent / "dist", *options, code=code)


@pytest.mark.release
def test_a_function_that_the_capped_nccl_lacks_names_the_cap(podman, tmp_path):
    said = rehearse(
        podman, split_project(tmp_path, core={"cuda_components": ["nccl"]}), "--wheel=core", code=1
    ).stderr
    assert NEWER_FUNCTION in said and "compiled against nccl 2.28.9" in said
    assert "capped at the nccl that torch 2.11.0 brings" in said and "nccl>=VERSION" in said


@pytest.mark.release
def test_the_tests_fix_leads_to_a_waiver_that_hides_nothing_else(podman, tmp_path):
    said = rehearse(podman, split_project(tmp_path, core={"waive": []}), "--wheel=ext", code=1).stderr
    assert "asks for nvidia-nccl-cu13 2.30.4, and torch==2.11.0 brings 2.28.9" in said
    assert f"waive: [{{rule: undefined-symbol, match: [{NEWER_FUNCTION}]}}]" in said

    file = split_project(tmp_path)
    outcomes = podman.wheel(file, "--wheel=core", "--wheel=ext", "--out", tmp_path / "dist")
    *_, extension = outcomes.values()
    assert checks_of(extension)["smoke-test"] == "passed"
    assert outcomes[f"core-cu13-{HOST}"]["manifest"]["file"].endswith(f"manylinux_2_28_{HOST}.whl")

    unguarded = CORE + 'extern "C" int ncclMisspelt();\nint use() { return ncclMisspelt(); }\n'
    write_files(tmp_path, {"core/core.cu": unguarded})
    assert "ncclMisspelt" in rehearse(podman, file, "--wheel=ext", code=1).stderr


def test_an_extension_gets_the_nccl_that_it_asks_for_and_is_tested_with_torchs(podman, tmp_path):
    files = {"answer.c": "#include <nccl.h>\nint answer(void) { return NCCL_VERSION_CODE; }\n"}
    prelude = "import os\nos.environ['CPATH'] = os.environ['CUDA_HOME'] + '/include'"
    check = "import torch, tiny; assert tiny.answer() == 23004; assert torch.cuda.nccl.version() < (2, 30)"
    wheel = {"cuda_components": ["nccl==2.30.4"], "test": {"command": ["python", "-c", check]}}
    file = tiny_project(tmp_path, files, prelude, row={"torch": "2.11.0", "cuda": "13.0"}, wheel=wheel)
    said = podman.tebuild("wheel", file, "--out", tmp_path / "dist").stderr
    assert "asks for nccl 2.30.4, and torch 2.11.0 brings 2.28.9" in said


@pytest.mark.release
def test_its_test_can_replace_the_nccl_that_torch_pins(podman, tmp_path):
    library = "ctypes.CDLL('/opt/tebuild/site/nvidia/nccl/lib/libnccl.so.2')"
    test = {
        "requires": ["nvidia-nccl-cu13==2.30.4"],
        "command": ["python", "-c", f"import ctypes; {library}.ncclGetPeerDevicePointer"],
    }
    row = {"torch": "2.11.0", "cuda": "13.0"}
    file = tiny_project(tmp_path, row=row, wheel={"pin_torch": True, "test": test})
    assert checks_of(only(podman.wheel(file, "--out", tmp_path / "dist")))["smoke-test"] == "passed"


@pytest.mark.release
def test_a_newer_cudnn_brings_no_cublas_that_would_hide_torchs(podman, tmp_path):
    row = {"torch": "2.11.0", "cuda": "13.0"}
    podman.tebuild("lock", tiny_project(tmp_path, row=row, wheel={"cuda_components": ["cudnn>=9.20"]}))
    parts = json.loads((tmp_path / "tebuild.lock").read_text())["packages"]
    (pins,) = (" ".join(pins) for key, pins in parts.items() if key.startswith("cuda-"))
    assert "nvidia-cudnn-cu13==" in pins and "cublas" not in pins


@pytest.mark.release
def test_it_cannot_have_another_nccl_than_its_image(podman, tmp_path):
    files = {
        "Dockerfile": f"FROM {BASE_IMAGE}\nCOPY --chmod=755 nvcc /usr/local/cuda/bin/\nCOPY nccl.h /usr/include/\n",
        "nvcc": "#!/bin/sh\necho release 13.0\n",
        "nccl.h": "#define NCCL_MAJOR 2\n#define NCCL_MINOR 27\n#define NCCL_PATCH 7\n",
    }
    write_files(tmp_path / "image", files)
    podman.call("build", "--quiet", "--pull=never", "--tag", "localhost/tests-has-nccl:1", tmp_path / "image")
    row = {"image": "localhost/tests-has-nccl:1"}
    file = tiny_project(tmp_path / "project", row=row, wheel={"cuda_components": ["nccl>=2.30"]})
    outcome = only(podman.wheel(file, "--out", tmp_path / "dist", code=1))
    assert "the row's image brings nccl 2.27.7" in outcome["message"]


def test_a_failure_names_a_key_that_this_wheel_takes(podman, tmp_path):
    files = {"answer.c": "#include <sys/syscall.h>\nint answer(void) { return SYS_landlock_add_rule; }\n"}
    prelude = "import sys\nif 'sdist' in sys.argv: import torch"
    file = tiny_project(tmp_path, files, prelude, wheel={"manylinux": "2_28"}, companions={"sdist": {}})
    said = podman.tebuild("wheel", file, "--keep-going", "--out", tmp_path / "dist", code=1).stderr
    assert (
        "add torch to `build_requires`" in said
        and "lack SYS_landlock_add_rule: set `manylinux: 2_35`" in said
    )
