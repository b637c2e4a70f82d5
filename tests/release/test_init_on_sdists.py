"""Other people's sdists from PyPI build from the file that `init --rehearse` writes, with at most two edited lines."""

import json
import re
import zipfile

import pytest
from support import tebuild
from support.adoption import unpack_sdist
from support.engines import HOST
from support.projects import checks_of, only

SCATTER = (
    "import torch, torch_scatter; "
    "assert torch_scatter.scatter_max(torch.tensor([1., 5., 2.]), torch.tensor([0, 0, 1]))[0].tolist() == [5, 2]"
)


def adopt(podman, folder, name, version, edits=None):
    """`edits` has the new text for the line of each key. Returns the release file."""
    project = unpack_sdist(podman, folder, name, version)
    podman.tebuild("init", "--rehearse", project)
    file = project / "tebuild.yaml"
    text = file.read_text()
    assert len(edits or {}) <= 2
    for key, line in (edits or {}).items():
        (old,) = re.findall(rf"^ +({key}:.*)$", text, re.MULTILINE)
        text = text.replace(old, line)
    file.write_text(text)
    tebuild("validate", "--strict", file)
    return file


def build(podman, file, python="3.12"):
    """Returns the outcome of one row, and what `inspect` says of its wheel."""
    selection = [f"--only=arch={HOST}", f"--only=python={python}"]
    outcome = only(podman.wheel(file, *selection, "--out", file.parents[2] / "out"))
    assert checks_of(outcome)["verify"] == checks_of(outcome)["smoke-test"] == "passed"
    return outcome, json.loads(tebuild("inspect", "--json", outcome["file"]).stdout)


@pytest.mark.parametrize(
    ("name", "version"), [("pybind11-cuda-pypi", "0.4"), ("numcu", "2.1.0"), ("torchsort", "0.1.10")]
)
def test_small_projects_need_no_edit(podman, tmp_path, name, version):
    file = adopt(podman, tmp_path, name, version)
    _, wheel = build(podman, file)
    assert {"sm_80", "sm_90", "sm_100"} <= set(wheel["sass"])


def test_torch_scatter(podman, tmp_path):
    command = f"command: {json.dumps(['python', '-c', SCATTER])}"
    edits = {"sm": 'sm: "90+PTX"', "imports": f"imports: [torch, torch_scatter]\n      {command}"}
    outcome, wheel = build(podman, adopt(podman, tmp_path, "torch-scatter", "2.1.2", edits), python="3.11")
    assert (wheel["sass"], wheel["ptx"]) == (["sm_90"], ["compute_90"])
    assert checks_of(outcome)["test-command"] == "passed"


def test_llama_cpp_python(podman, tmp_path):
    """Both edits only save time: one GPU target, and no attention kernels."""
    switches = 'cmake.define.GGML_CUDA: "ON"\n      cmake.define.GGML_CUDA_FA: "OFF"'
    edits = {"sm": 'sm: "89"', "cmake.define.GGML_CUDA": switches}
    outcome, wheel = build(podman, adopt(podman, tmp_path, "llama-cpp-python", "0.3.38", edits))
    assert wheel["sass"] == ["sm_89"]
    assert any("libggml-cuda" in name for name in zipfile.ZipFile(outcome["file"]).namelist())
