"""The GPU test that needs no configuration, against a library that stands in for the driver."""

import json

import pytest
from support import tebuild
from support.stand_in_driver import NO_BINARY_FOR_GPU, NO_DEVICE, stand_in_driver
from support.wheels import NATIVE, compiled, gpu_library, relocatable_library, write_wheel

TWO_KERNELS = "__global__ void fill(float* x) { *x = 1; }\n__global__ void empty() {}"
ALL = ("sm_80", "sm_90", "compute_90")


@pytest.fixture
def load(tmp_path, tmp_path_factory):
    def run(files, *options, code=0, **driver):
        wheel = write_wheel(tmp_path, files, tags=NATIVE)
        env = stand_in_driver(tmp_path_factory.getbasetemp() / "driver", **driver)
        return tebuild("test", wheel, *options, code=code, env=env)

    return run


def kernels(*targets):
    return {"p/libp.so": gpu_library(*targets, source=TWO_KERNELS)}


@pytest.mark.parametrize(
    ("sm", "said"),
    [
        (86, "loaded 1 of 3 images, and resolved 2 kernels: 2 native, 0 compiled from PTX; 1 of them hollow"),
        (90, "loaded 2 of 3 images, and resolved 2 kernels: 2 native, 0 compiled from PTX"),
        (120, "loaded 1 of 3 images, and resolved 2 kernels: 0 native, 2 compiled from PTX"),
    ],
)
def test_each_kernel_counts_by_the_image_that_cuda_would_choose(load, sm, said):
    assert said in load(kernels(*ALL), sm=sm).stdout


def test_a_stand_in_is_never_called_a_gpu(load):
    text, data = load(kernels(*ALL)).stdout, load(kernels(*ALL), "--json").stdout
    assert "not proven  gpu-load unverified: a stand-in for the driver (sm_90, no GPU)" in text
    assert "H100" not in text + data
    (record,) = json.loads(data)["targets"][0]["manifest"]["tests"]
    assert record["gpu"] == {"name": "", "sm": 90, "driver": "580.65.06 (CUDA 13.0)", "stand_in": True}


def test_a_library_that_opens_no_device_is_known_as_a_stand_in_under_the_drivers_name(tmp_path):
    library = stand_in_driver(tmp_path / "lib")["TEBUILD_STAND_IN_DRIVER"]
    (tmp_path / "lib/libcuda.so.1").symlink_to(library)
    wheel = write_wheel(tmp_path, kernels(*ALL), tags=NATIVE)
    assert "opens no GPU" in tebuild("test", wheel, code=3, env={"LD_LIBRARY_PATH": tmp_path / "lib"}).stderr


@pytest.mark.parametrize(
    ("driver", "code", "said"),
    [
        (
            {"sm": 75},
            1,
            "no code for sm_75, only sm_80, sm_90, compute_90; the driver answers CUDA_ERROR_NO_BINARY",
        ),
        (
            {"cubin": NO_BINARY_FOR_GPU},
            1,
            "refuses the sm_90 code of _Z4fillPf in p/libp.so: CUDA_ERROR_NO_BINARY",
        ),
        (
            {"sm": 120, "ptx": 87},
            1,
            "refuses the compute_90 code of _Z4fillPf in p/libp.so: CUDA_ERROR_UNSUPPORTED_PTX",
        ),
        ({"cuda": 12080}, 1, "(CUDA 12.8) is too old for CUDA 13"),
        ({"lacks": "empty"}, 1, "refuses the sm_90 code of _Z5emptyv in p/libp.so: CUDA_ERROR_NOT_FOUND"),
        ({"init": NO_DEVICE}, 3, "no working GPU: the driver answers CUDA_ERROR_NO_DEVICE"),
        ({"context": 2}, 3, "no context on the GPU: CUDA error 2"),
    ],
    ids=["another GPU", "no image", "PTX too new", "old driver", "no kernel", "no device", "no context"],
)
def test_each_refusal_fails_the_test(load, driver, code, said):
    assert said in load(kernels(*ALL), code=code, **driver).stderr


def test_ptx_that_this_gpu_does_not_need_may_be_newer_than_the_driver(load):
    assert "loaded 1 of 3 images, and resolved 2 kernels: 2 native" in load(kernels(*ALL), ptx=87).stdout


def test_a_refusal_can_be_waived_and_is_still_counted(load):
    assert "; 1 refused" in load(kernels(*ALL), "--waive=gpu-refused", lacks="empty").stdout


def test_a_binary_for_another_gpu_may_stand_beside_one_for_this(load):
    files = {**kernels(*ALL), "p/libblackwell.so": gpu_library("sm_100")}
    assert "1 more without code for this GPU" in load(files).stdout


def test_code_that_loads_against_the_table_is_named(load):
    assert "[gpu-table]" in load({**kernels(*ALL), "p/liba.so": gpu_library("sm_100a")}, sm=103).stdout


def test_relocatable_ptx_is_linked_first(load):
    files = {"p/libp.so": relocatable_library(("sm_80", "compute_80"), ("sm_80",))}
    assert "0 native, 1 compiled from PTX" in load(files).stdout
    assert "CUDA_ERROR_UNSUPPORTED_PTX_VERSION" in load(files, ptx=87, code=1).stderr


def test_a_cubin_that_is_still_to_be_linked_is_not_held_against_the_wheel(load):
    source = "extern __device__ int f(); __global__ void k(int* x) { *x = f(); }"
    files = {"p/part.cubin": compiled(source, "-cubin", "-rdc=true", "-arch=sm_90", compiler="nvcc")}
    said = load(files, cubin=NO_BINARY_FOR_GPU).stdout
    assert "gpu-load skipped" in said and "1 more not tried" in said
