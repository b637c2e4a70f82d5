"""Stand-ins for the package index and for PyTorch's, on which versions appear while a test runs.

with stand_in_indexes(tmp_path) as indexes:
    indexes.release_torch("2.17.0", pypi="13.2", others=["cpu", "13.4"])
    tebuild("outdated", env=indexes.env)
"""

import shutil
from contextlib import contextmanager

from .framework_index import TORCH
from .static_site import serve_folder
from .wheels import write_wheel

ARCHES = ("x86_64", "aarch64")


def tag_of(cuda):
    return cuda if cuda == "cpu" else "cu" + cuda.replace(".", "")


class Indexes:
    """`torch_env` has only PyTorch's index, for builds that take all else from the real package index."""

    def __init__(self, folder, server):
        self.folder, self.server = folder, server
        self.torch_env = {"TEBUILD_TORCH_INDEX": server.url + "whl/{cuda_tag}", "no_proxy": "127.0.0.1"}
        self.env = {
            **self.torch_env,
            "PIP_INDEX_URL": server.url + "simple/",
            "PIP_EXTRA_INDEX_URL": "",
            "UV_DEFAULT_INDEX": "",
        }

    def add(self, place, package, version, pythons=(), arches=ARCHES, files=None, requires=()):
        """Without `pythons`, a pure wheel."""
        folder = self.folder / place / package
        folder.mkdir(parents=True, exist_ok=True)
        abis = ["cp" + python.replace(".", "") for python in pythons]
        tags = [f"{abi.rstrip('t')}-{abi}-manylinux_2_28_{arch}" for abi in abis for arch in arches]
        for tag in tags or ["py3-none-any"]:
            write_wheel(folder, files or {}, package.replace("-", "_"), version, tag, requires=requires)

    def add_torch(self, place, version, cuda, pythons, arches, requires=()):
        text = TORCH.format(version=version, cuda=None if cuda == "cpu" else cuda)
        self.add(place, "torch", version, pythons, arches, {"torch/__init__.py": text}, requires)

    def release_torch(self, version, pypi=None, others=(), pythons=("3.12",), arches=ARCHES):
        """`pypi` is the CUDA of its wheels on the package index, and `others` are on PyTorch's."""
        if pypi:
            requires = (
                [] if pypi == "cpu" else [f'cuda-toolkit[cudart]=={pypi}.1; platform_system == "Linux"']
            )
            self.add_torch("simple", version, pypi, pythons, arches, requires)
        for cuda in others:
            self.add_torch(f"whl/{tag_of(cuda)}", f"{version}+{tag_of(cuda)}", cuda, pythons, arches)

    def add_nightly(self, version, cuda, pythons=("3.12",), arches=ARCHES):
        self.add_torch(f"whl/nightly/{tag_of(cuda)}", f"{version}+{tag_of(cuda)}", cuda, pythons, arches)

    def remove(self, place):
        shutil.rmtree(self.folder / place)


@contextmanager
def stand_in_indexes(folder):
    (folder / "upstream").mkdir()
    with serve_folder(folder / "upstream") as server:
        yield Indexes(folder / "upstream", server)
