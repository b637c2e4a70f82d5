"""Which GPU runs which kernel, and with which driver."""

import json
import re
import struct

import pytest
from support import tebuild
from support.wheels import (
    KERNEL,
    NATIVE,
    compiled,
    gencode,
    gpu_library,
    kernels_by_cuobjdump,
    kernels_by_target,
    relocatable_library,
    static_library,
    write_wheel,
)

SOURCE = """
#include <cassert>
#include <cstdio>
__device__ __noinline__ void helper(int* x) { *x = 3; }
extern "C" {
__global__ void empty(int* x) {}
__global__ void asserts(int* x) { assert(false); }
__global__ void complains(int* x) { printf("not for %d\\n", 1); __trap(); }
__global__ void stores(int* x) { *x = 1; }
__global__ void checks(int* x) { assert(*x); }
__global__ void greets(int* x) { printf("hello\\n"); }
__global__ void delegates(int* x) { helper(x); }
__global__ void waits(int* x) { while (clock64() < 1000) {} }
__global__ void guarded(int* x) {
#if __CUDA_ARCH__ >= 900
  *x = 2;
#endif
}
}
"""
HOLLOW = {"empty", "asserts", "complains"}
WORKING = {"stores", "checks", "greets", "delegates", "waits"}
TARGETS = ("sm_75", "sm_90", "compute_90", "sm_120")


def inspect(folder, files):
    return json.loads(
        tebuild("inspect", write_wheel(folder, files, tags=NATIVE), "--json", "--kernels").stdout
    )


def names_where(report, key, value):
    return {name for group in report["kernels"] if value in group[key] for name in group["names"]}


def gpu(report, sm):
    return next(each for each in report["gpus"] if each["sm"] == sm)


@pytest.mark.parametrize(
    "flags",
    [
        ("-compress-mode=none", "-lineinfo"),
        ("-compress-mode=speed", "-Xfatbin=-compress-all"),
        ("-compress-mode=size",),
    ],
    ids=["plain", "lz4", "zstd"],
)
def test_kernels_are_native_from_ptx_hollow_or_missing(tmp_path, flags):
    binary = gpu_library(*TARGETS, flags=flags, source=SOURCE)
    report = inspect(tmp_path, {"p/libp.so": binary})
    (tmp_path / "libp.so").write_bytes(binary)
    assert kernels_by_target(report["kernels"]) == kernels_by_cuobjdump(tmp_path / "libp.so")
    assert names_where(report, "hollow_targets", "sm_75") == HOLLOW | {"guarded"}
    for target in TARGETS[1:]:
        assert names_where(report, "hollow_targets", target) == HOLLOW
    assert names_where(report, "native", 75) == WORKING
    assert names_where(report, "native", 90) == names_where(report, "from_ptx", 100) == WORKING | {"guarded"}
    assert [list(gpu(report, sm)["kernels"].values()) for sm in (75, 80, 90, 100)] == [
        [5, 0, 4, 0],
        [0, 0, 0, 9],
        [6, 0, 3, 0],
        [0, 6, 3, 0],
    ]
    assert [(code["kernels"], code["hollow_kernels"]) for code in report["gpu_code"]] == [
        (9, 4),
        *[(9, 3)] * 3,
    ]


def test_the_tables_count_kernels_and_the_option_names_them(tmp_path):
    binary = gpu_library(*TARGETS, flags=("-compress-mode=size",), source=SOURCE)
    wheel = write_wheel(tmp_path, {"p/libp.so": binary}, tags=NATIVE)
    tables = tebuild("inspect", wheel).stdout
    assert re.search(r"^B200, GB200 +100 +0 +6 +3 +0 +580$", tables, re.M)
    assert re.search(r"^A100, A30 +80 +0 +0 +0 +9 +-$", tables, re.M)
    assert "guarded" not in tables and "kernels" not in json.loads(tebuild("inspect", wheel, "--json").stdout)
    named = "native on 90 120 121; from PTX on 100 103 110; hollow on 75; missing on 60 70 80 86 87 89\n  guarded\n"
    assert f"\np/libp.so: {named}" in tebuild("inspect", wheel, "--kernels").stdout.removeprefix(tables)
    assert tebuild("verify", wheel, "--sm", "75;90", "--strict").stdout == "", "a hollow kernel is no finding"


def test_kernels_of_linked_code_and_outside_shared_libraries(tmp_path):
    both = ("sm_90", "compute_90")
    files = {
        "p/liblinked.so": relocatable_library(both, both, source=SOURCE),
        "p/a.cubin": compiled(KERNEL, "-cubin", "-arch=sm_90a", compiler="nvcc"),
        "p/b.fatbin": compiled(KERNEL, "-fatbin", *gencode("sm_80"), compiler="nvcc"),
        "p/libc.a": static_library(
            compiled(KERNEL, "-c", "-Xcompiler=-fPIC", *gencode("sm_100"), compiler="nvcc")
        ),
    }
    report = inspect(tmp_path, files)
    assert [(group["binary"], group["targets"], group["names"]) for group in report["kernels"][2:]] == [
        ("p/a.cubin", ["sm_90a"], ["_Z4fillPf"]),
        ("p/b.fatbin", ["sm_80"], ["_Z4fillPf"]),
        ("p/libc.a", ["sm_100"], ["_Z4fillPf"]),
    ]
    assert names_where(report, "from_ptx", 120) == WORKING | {"guarded"}
    assert names_where(report, "hollow", 90) == HOLLOW


def as_if_from(fatbin, cuda, ptx):
    """Rewrites the versions that an uncompressed cubin and the header of the PTX state."""
    data = bytearray(fatbin.replace(b"release 13.0", f"release {cuda}".encode()))
    at = 16
    while at < len(data):
        kind, header, payload = struct.unpack_from("<H2xIQ", data, at)
        if kind == 1:
            struct.pack_into("<HH", data, at + 0x18, *reversed(ptx))
        at += header + payload
    return bytes(data)


@pytest.mark.parametrize(
    ("cuda", "ptx", "mode", "drivers"),
    [
        ("13.0", (9, 0), "none", [None, 580, 580, 580]),
        ("12.2", (8, 2), "none", [None, 525, 535, 570]),
        ("12.2", (8, 2), "balance", [None, 525, 550, 570]),
        ("12.9", (8, 8), "none", [None, 525, 575, 575]),
        ("13.9", (9, 9), "none", [None, 580, None, None]),
    ],
)
def test_the_oldest_driver(tmp_path, cuda, ptx, mode, drivers):
    """Native code needs the first driver of its CUDA, PTX that of its toolkit, and a new GPU its own."""
    fatbin = compiled(
        KERNEL, "-fatbin", *gencode("sm_80", "compute_80"), f"-compress-mode={mode}", compiler="nvcc"
    )
    report = inspect(tmp_path, {"p/k.fatbin": as_if_from(fatbin, cuda, ptx)})
    assert [gpu(report, sm)["oldest_driver"] for sm in (75, 80, 90, 100)] == drivers


def test_an_image_that_cannot_be_unpacked(tmp_path):
    fatbin = compiled(
        KERNEL, "-fatbin", *gencode("sm_80", "compute_80"), "-compress-mode=balance", compiler="nvcc"
    )
    wheel = write_wheel(tmp_path, {"p/k.fatbin": fatbin.replace(b"\x28\xb5\x2f\xfd", b"junk")}, tags=NATIVE)
    assert re.search(
        r"p/k.fatbin is damaged: .* cannot be unpacked", tebuild("inspect", wheel, code=1).stderr
    )
