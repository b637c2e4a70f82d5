"""The mark that an object gets if Python.h gave it the full API. tests/container has the refusal."""

import subprocess
import sysconfig

import pytest
from agent.build import limited_api
from agent.protocol import output_of

SOURCE = "#include <Python.h>\nPyObject* none(void);\nPyObject* none(void) { return PyLong_FromLong(0); }\n"
LIMITED = "#define Py_LIMITED_API 0x03090000\n"
STRICT = "-Wall -Wextra -pedantic -Werror -O2 -fPIC -fvisibility=hidden -flto -ffunction-sections"


@pytest.mark.parametrize(
    "compile",
    [f"gcc -xc {STRICT}", f"g++ -xc++ {STRICT}", "nvcc -x cu -Werror all-warnings -Xcompiler=-fPIC"],
)
def test_it_survives_an_archive_the_link_and_strip(container, compile):
    limited_api.HEADERS.symlink_to(sysconfig.get_path("include"))
    limited_api.mark_full_api()

    def is_marked(source):
        (container / "a.src").write_text(source)
        script = f"{compile} -I{limited_api.HEADERS} -c a.src -o a.o && gcc-ar rc a.a a.o && "
        script += "gcc -shared -s -flto -Wl,--gc-sections,--whole-archive a.a -Wl,--no-whole-archive -o a.so"
        subprocess.run(script, shell=True, cwd=container, check=True)
        return "without_Py_LIMITED_API" in output_of(
            "nm", "--dynamic", "--undefined-only", container / "a.so"
        )

    assert is_marked(SOURCE + LIMITED) and not is_marked(LIMITED + SOURCE)
