"""A small CUDA project, and faults to seed it with."""

from .projects import MODULE, write_files, write_release_file

SETUP = """
import glob, os, subprocess
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

class Build(build_ext):
    def build_extension(self, extension):
        flags = ["-Xcompiler=-fPIC", *os.environ.get("FLAGS", "").split()]
        sources = [] if os.environ.get("CPU_ONLY") else sorted(glob.glob("*.cu"))
        objects = [source + ".o" for source in sources]
        for source, output in zip(sources, objects):
            subprocess.run(["nvcc", *flags, "-c", source, "-o", output], check=True)
        if "-rdc=true" in flags:
            subprocess.run(["nvcc", *flags, "-dlink", *objects, "-o", "linked.o"], check=True)
            objects.append("linked.o")
        extension.extra_objects = objects
        extension.libraries = ["cudart_static", "cudadevrt", "stdc++", "dl", "rt", "pthread"]
        super().build_extension(extension)

setup(name="tiny", version="1.0", ext_modules=[Extension("tiny", ["module.c", "answer.c"])],
      cmdclass={"build_ext": Build})
"""
KERNEL = """
#include "value.cuh"
__global__ void fill(int* x) { *x = value(); }
extern "C" void launch(int* x) { fill<<<1, 1>>>(x); }
"""
SOUND = {
    "setup.py": SETUP,
    "MANIFEST.in": "include *.cu *.cuh\n",
    "module.c": MODULE,
    "answer.c": "int answer(void) { return 42; }\n",
    "kernel.cu": KERNEL,
    "value.cuh": "__device__ inline int value() { return 42; }\n",
}
RELOCATABLE = {
    "value.cuh": "__device__ int value();\n",
    "value.cu": "__device__ int value() { return 42; }\n",
}


def cuda_project(folder, files=None, row=None, wheel=None, **sections):
    """Returns the release file."""
    write_files(folder, {**SOUND, **(files or {})})
    return write_release_file(folder, {"cuda": "13.0", "sm": "80;90", **(row or {})}, wheel, **sections)
