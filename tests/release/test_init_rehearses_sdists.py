"""Other people's CUDA sdists from PyPI rehearse from `init --rehearse`, with no edit.

Those that download while they build need the addresses that they ask for.
"""

import pytest
from support import tebuild
from support.adoption import read_file, unpack_sdist

# The build files of these were read while `init --rehearse` was designed.
STUDIED = {
    "torch-cluster": "1.6.3",  # setuptools with torch
    "torch-linear-assignment": "0.1.0",
    "torchlpc": "0.7.2",
    "grouped-gemm": "0.3.0",
    "gsplat": "1.5.3",  # large
    "mmcv": "2.2.0",  # large
    "pycuda": "2026.1",  # setuptools without torch
    "pyvkfft": "2025.1.1",
    "pyscamp": "4.0.3",  # setup.py runs CMake
    "pycudwt": "1.0.2",  # Cython
    "implicit": "0.7.3",  # Cython and scikit-build-core; downloads
    "cufinufft": "2.5.1",  # scikit-build-core; downloads
    "lightgbm": "4.7.0",  # scikit-build-core; large
    "rapids-singlecell": "0.18.1",  # nanobind; large
    "gateau": "0.2.4",  # meson
}
# These were chosen by name alone.
HELD_OUT = {
    "cuvec": "6.0.1",
    "nerfacc": "0.5.3",
    "pyorthomosaic": "0.9.3",
    "sphericart": "2.0.4",
    "torch-spline-conv": "1.2.2",
}


def assert_rehearses(podman, folder, name, version):
    project = unpack_sdist(podman, folder, name, version)
    podman.tebuild("init", "--rehearse", project)
    tebuild("validate", "--strict", cwd=project)
    assert "cuda" in read_file(project)["matrix"]


@pytest.mark.parametrize("name", STUDIED)
def test_a_studied_sdist(podman, tmp_path, name):
    assert_rehearses(podman, tmp_path, name, STUDIED[name])


@pytest.mark.parametrize("name", HELD_OUT)
def test_a_held_out_sdist(podman, tmp_path, name):
    assert_rehearses(podman, tmp_path, name, HELD_OUT[name])
