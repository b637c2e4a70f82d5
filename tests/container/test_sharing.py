"""`shared_by` in real builds of a C module. tests/release has one with torch."""

from pathlib import Path

import pytest
from support.engines import HOST
from support.projects import MODULE, only, tiny_project, wheels_in

LIMITED_SETUP = """
from setuptools import Extension, setup
module = Extension("tiny", ["module.c", "answer.c"], py_limited_api=True, define_macros=[("Py_LIMITED_API", "0x030c0000")])
setup(name="tiny", version="1.0", ext_modules=[module], py_modules=["probe"])
"""
PROBE = """
import os, sys, tiny
python = "{}.{}".format(*sys.version_info)
print("answer", tiny.answer(), "on", python)
assert python != os.environ.get("BROKEN_ON")
"""


def shared_project(folder, files, **keys):
    wheel = {"shared_by": ["python"], **keys}
    return tiny_project(folder, files, row={"python": ["3.13", "3.12"]}, wheel=wheel)


@pytest.mark.release
def test_an_abi3_wheel_is_built_on_the_lowest_python_and_tested_on_each(podman, tmp_path):
    files, test, out = (
        {"setup.py": LIMITED_SETUP, "probe.py": PROBE},
        {"imports": ["probe"]},
        tmp_path / "out",
    )
    outcome = only(podman.wheel(shared_project(tmp_path / "p", files, test=test), "--out", out))
    assert wheels_in(out) == [f"tiny-1.0-cp312-abi3-linux_{HOST}.whl"]
    assert outcome["manifest"]["serves"] == ["python=3.13", "python=3.12"]
    log = Path(outcome["file"]).with_name("build.log").read_text()
    assert "answer 42 on 3.12" in log and "answer 42 on 3.13" in log

    broken = [{"when": {"python": "3.13"}, "test": {"env": {"BROKEN_ON": "3.13"}}}]
    file = shared_project(tmp_path / "p", files, test=test, overrides=broken)
    outcome = only(podman.wheel(file, "--out", out, code=1))
    assert outcome["cause"] == "test failed" and outcome["message"].startswith("on python=3.13: ")
    assert wheels_in(out) == []


def test_a_false_claim_shows_the_symbol(podman, tmp_path):
    module = MODULE + "void* private_api(PyObject* object) { return _PyObject_GetDictPtr(object); }\n"
    file = shared_project(tmp_path / "p", {"module.c": module})
    outcome = only(podman.wheel(file, "--out", tmp_path / "out", code=1))
    assert outcome["cause"] == "check failed" and "_PyObject_GetDictPtr" in outcome["message"]


@pytest.mark.release
@pytest.mark.parametrize("first_line", ["", "#define Py_LIMITED_API 0x030c0000"])
def test_a_module_named_abi3_is_shared_only_if_it_was_compiled_so(podman, tmp_path, first_line):
    setup = LIMITED_SETUP.replace(
        'define_macros=[("Py_LIMITED_API", "0x030c0000")]', 'extra_compile_args=["-Werror"]'
    )
    files = {"setup.py": setup, "probe.py": PROBE, "module.c": first_line + MODULE}
    options = ["--no-smoke-test", "--out", tmp_path / "out"]
    if first_line:
        assert only(podman.wheel(shared_project(tmp_path / "p", files), *options))["result"] == "built"
        return
    # The cache first has the objects of a wheel that is not shared, and then those of the refused one.
    podman.wheel(tiny_project(tmp_path / "p", files), *options)
    for _ in range(2):
        outcome = only(podman.wheel(shared_project(tmp_path / "p", files, strip=True), *options, code=1))
        assert "tiny.abi3.so has code that was compiled without Py_LIMITED_API" in outcome["message"]
