"""The row's `sm` reaches the build systems that take too long for CI."""

from support.projects import MODULE, checks_of, only, sass_of, write_files, write_release_file

KERNEL = '__global__ void fill(int* x) { *x = 42; }\nextern "C" void run(int* x) { fill<<<1, 1>>>(x); }\n'


def test_meson_builds_for_the_rows_gpu_and_finds_the_runtime(podman, tmp_path):
    files = {
        "pyproject.toml": '[build-system]\nrequires = ["meson-python"]\nbuild-backend = "mesonpy"\n[project]\nname = "tiny"\nversion = "1.0"\n',
        "meson.build": """
            project('tiny', 'c', 'cpp', 'cuda')
            python = import('python').find_installation(pure: false)
            cuda = dependency('cuda')
            python.extension_module('tiny', 'module.c', 'answer.c', 'kernel.cu', dependencies: cuda, install: true)
        """,
        "module.c": MODULE,
        "answer.c": "int answer(void) { return 42; }\n",
        "kernel.cu": KERNEL,
    }
    write_files(tmp_path / "project", files)
    file = write_release_file(tmp_path / "project", {"cuda": "13.0", "sm": "100"})
    outcome = only(podman.wheel(file, "--out", tmp_path / "out"))
    assert sass_of(outcome) == ["sm_100"] and checks_of(outcome)["smoke-test"] == "passed"


TORCH_SETUP = """
from setuptools import setup
from torch.utils.cpp_extension import BuildExtension, CUDAExtension
setup(name="tiny", version="1.0", cmdclass={"build_ext": BuildExtension},
      ext_modules=[CUDAExtension("tiny", ["module.cpp", "kernel.cu"])])
"""


def test_torch_builds_for_a_family_target(podman, tmp_path):
    module = MODULE + "int answer(void) { return 42; }\n"
    write_files(tmp_path / "project", {"setup.py": TORCH_SETUP, "module.cpp": module, "kernel.cu": KERNEL})
    row = {"cuda": "13.0", "torch": "2.11.0", "sm": "90;100f"}
    file = write_release_file(tmp_path / "project", row, {"test": {}})
    outcome = only(podman.wheel(file, "--out", tmp_path / "out", "--no-smoke-test"))
    assert sorted(sass_of(outcome)) == ["sm_100f", "sm_90"]
