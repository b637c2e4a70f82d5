"""A version that the build defines for every file makes only its users compile again."""

import pytest
from support.compiler_wrapper import Wrapper

USES = "#define QUOTED(x) #x\n#define TEXT(x) QUOTED(x)\nconst char* version = TEXT({});\n"
PASTED = "#define OF(name) name##_VERSION\n" + USES.format("OF(TINY)")
ON_HOST = "#ifndef __CUDA_ARCH__\n{}#endif\n"
ON_ONE_GPU = "#if __CUDA_ARCH__ == 900\n{}#endif\n"


@pytest.mark.parametrize(
    "command, text, result",
    [
        ("gcc -c a.c", "int a;\n", "hit"),
        ("gcc -g -c a.c", "int a;\n", "hit"),
        ("gcc -g3 -gz -c a.c", "int a;\n", "miss"),
        ("gcc -c a.c", USES.format("TINY_VERSION"), "miss"),
        ("gcc -c a.c", PASTED, "miss"),
        ("gcc -DALIAS=TINY_VERSION -c a.c", USES.format("ALIAS"), "miss"),
        ("nvcc -arch=sm_90 -c a.cu", "namespace { __global__ void k() {} }\n", "hit"),
        ("nvcc -arch=sm_90 -c a.cu", ON_HOST.format(PASTED), "miss"),
        pytest.param(
            "nvcc -gencode=arch=compute_80,code=sm_80 -gencode=arch=compute_90,code=sm_90 -c a.cu",
            ON_ONE_GPU.format(PASTED),
            "miss",
            marks=pytest.mark.release,
        ),
    ],
)
def test_a_new_version_gives_the_object_of_a_cold_compile(tmp_path, command, text, result):
    build, words = Wrapper(tmp_path), command.split()
    build.write({words[-1]: text})
    assert build.compile(*words, "-DTINY_VERSION=1.0") == "miss"
    assert build.compile(*words, "-DTINY_VERSION=1.1") == result
    warm = build.read("a.o")
    if result == "hit":
        with build.without_cache():
            build.run(*words, "-DTINY_VERSION=1.1")
        assert build.read("a.o") == warm
    else:
        assert build.compile(*words, "-DTINY_VERSION=1.0") == "hit"
