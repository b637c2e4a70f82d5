"""A project for `tebuild init`, and a way to run it."""

import json
import shutil

import yaml

from . import ROOT, tebuild
from .engines import STATE
from .projects import write_files, write_release_file

DEFAULT_SM = "75;80;86;90;100;120+PTX"
CURRENT_TORCH = list(json.loads((ROOT / "data/compatibility.json").read_text())["torch"].values())[-1]
TORCH_PROJECT = {
    "setup.py": """
        import os
        import numpy
        from torch.utils.cpp_extension import CUDAExtension
        PACKAGE_NAME = "fast_op"
        ASSET = f"{PACKAGE_NAME}-{version}+cu{cuda}torch{torch}cxx11abi{abi}.whl"
        module = CUDAExtension(name="fast_op_cuda")
        setup(name=PACKAGE_NAME, url="https://github.com/example/fast-op.git", ext_modules=[module])
        """,
    "fast_op/__init__.py": "",
    "experiments/__init__.py": "",
    "csrc/op.cu": "#include <nccl.h>\n",
    "third_party/other.cu": "#include <cufft.h>\n",
}


def read_file(folder):
    return yaml.load((folder / "tebuild.yaml").read_text(), yaml.BaseLoader)  # 3.10 stays text


def unpack_sdist(podman, folder, name, version):
    source = {"name": name, "source": f"pypi:{name}=={version}"}
    file = write_release_file(folder / "fetch", wheel={"build_requires": ["setuptools"]}, project=source)
    podman.tebuild("image", "build", file)
    pattern = f"cache/fetched/*/{name.replace('-', '[-_]')}-{version}.tar.gz"
    shutil.unpack_archive(next(STATE.glob(pattern)), folder / "sdist")
    (project,) = (folder / "sdist").iterdir()
    return project


def init(folder, *options, files=None):
    """Returns the result and the file, which must pass `validate --strict` and have a plan."""
    write_files(folder, files or {})
    result = tebuild("init", *options, cwd=folder)
    file = read_file(folder)
    tebuild("validate", "--strict", cwd=folder)
    if "wheels" in file:
        tebuild("wheel", "--dry-run", cwd=folder)
    return result, file


def wheel_of(file):
    [wheel] = file["wheels"].values()
    return wheel


def rows_of(folder):
    return json.loads(tebuild("matrix", cwd=folder).stdout)["include"]
