"""What the agent finds in a row's own image."""

import os
import shutil
import sys

import pytest
from agent.install import survey
from support.agent_container import PYTHON, installed, write_program
from support.projects import write_files

PROBE = {"module": "frame", "expressions": {"version": "frame.version"}}


@pytest.fixture
def image(container):
    """The image's only program is a Python that prints a banner when it starts."""
    python = f'PYTHONPATH={container}/site exec {sys.executable} "$@"'
    write_program(container / "bin/python3", f"echo welcome\n{python}")
    os.environ["PATH"] = str(container / "bin")
    return container


def test_an_images_python_framework_and_compiler_are_found(image):
    (image / "bin/g++").symlink_to(shutil.which("g++", path=os.defpath))
    write_files(image, {"site/frame.py": "version = '2.9'"})
    found = survey.survey({"python": PYTHON, "probe": PROBE})
    assert found["python_program"] == f"{image}/bin/python3" and found["framework"] == {"version": "2.9"}
    assert found["has_compiler"] and found["gcc"][0].isdigit() and found["cuda"] == ""


def test_a_python_of_another_version_is_not_used(image):
    found = survey.survey({"python": "3.99", "probe": PROBE})
    assert (found["python_program"], found["framework"], found["has_compiler"]) == ("", {}, False)


def test_cuda_is_found_in_its_usual_folder_when_it_is_not_on_path(image):
    write_program(survey.USUAL_HOME / "bin/nvcc", "echo 'Cuda compilation tools, release 12.8, V12.8.93'")
    write_files(survey.USUAL_HOME / "include", {"cuda.h": "", "nvtx3/nvToolsExt.h": ""})
    found = survey.survey({"python": "3.99", "probe": PROBE})
    assert (found["cuda"], found["cuda_home"]) == ("12.8", str(survey.USUAL_HOME))
    assert {"cuda.h", "nvtx3/nvToolsExt.h"} <= set(found["headers"])


def test_the_first_header_with_a_whole_version_counts(tmp_path):
    nccl = "#define NCCL_MAJOR 2\n# define NCCL_MINOR {}\n#define NCCL_PATCH 3\n"
    files = {"a/nccl.h": "", "b/nccl.h": nccl.format(27), "c/nccl.h": nccl.format(9)}
    write_files(tmp_path, {**files, "a/cudnn_version.h": "#define CUDNN_MAJOR 9"})
    assert survey.library_versions([tmp_path / name for name in "abc"]) == {"nccl": "2.27.3"}


def test_a_framework_is_used_only_by_packages_that_always_require_it(tmp_path):
    requirements = {"a": "Torch>=2", "b": "torchvision", "c": "torch-tensorrt", "d": "torch; extra == 'x'"}
    for name, requirement in requirements.items():
        write_files(tmp_path / "first", installed(name, "2", requires=[requirement]))
    write_files(tmp_path / "second", installed("a", "1", requires=["torch"]))
    assert survey.users_of("torch", [f"{tmp_path}/first", f"{tmp_path}/second"]) == {"a": "2"}
