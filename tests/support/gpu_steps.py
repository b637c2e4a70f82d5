"""Compiles one CUDA file for changing lists of GPU targets, and counts the cached runs of cicc and ptxas."""

from .compiler_wrapper import Wrapper
from .edited_project import gencodes

KERNELS = """
namespace { __global__ void hidden(int* x) { *x = 2; } }
__global__ void fill(int* x) { int unused; *x = 1; }
void launch() { hidden<<<1, 1>>>(nullptr); }
"""


def compile_for(wrapper, targets, *options):
    """Returns the object, the messages, and how many steps were hits and misses."""
    before = len(wrapper.events("gpu-step"))
    messages = wrapper.run("nvcc", *gencodes(*targets).split(), *options, "-c", "k.cu")
    assert wrapper.events("compiled")[-1]["uncached"] == ""
    hits = [event["hit"] for event in wrapper.events("gpu-step")[before:]]
    return wrapper.read("k.o"), messages, (hits.count(True), hits.count(False))


def check_one_more_target(folder, *options, hits=2):
    wrapper = Wrapper(folder)
    wrapper.write({"k.cu": KERNELS})
    assert compile_for(wrapper, [100], *options)[2] == (0, 2)
    made, messages, steps = compile_for(wrapper, [90, 100], *options)
    assert steps == (hits, 4 - hits) and messages.count('"unused" was declared') == 2
    with wrapper.without_cache():
        assert compile_for(wrapper, [90, 100], *options) == (made, messages, (0, 4))
    assert compile_for(wrapper, [90, 100], *options) == (made, messages, (0, 0))
