"""What a user meets first: the imports with only what pip installs, the entry points, and the wheel's files."""

import pytest
from support.binary_projects import (
    binary_project,
    findings_in,
    function,
    link_stubs,
    log_of,
    module,
    smoke_test_of,
)
from support.engines import FOREIGN
from support.projects import (
    checks_of,
    commit_all,
    only,
    tiny_project,
    wheels_in,
    write_files,
    write_release_file,
)

SCRIPT = {"console_scripts": ["tiny = tiny.cli:main"], "pytest11": ["tiny = tiny.plugin"]}
PYTHON_FILES = {"tiny/cli.py": "def main(): pass", "tiny/plugin.py": "import pytest"}
WITH_PYTEST = {"imports": ["tiny"], "requires": ["pytest"]}
BUILD_SYSTEM = '[build-system]\nrequires = ["setuptools", "{}"]\nbuild-backend = "setuptools.build_meta"\n'


def importing(name):
    return f'if (!PyImport_ImportModule("{name}")) return NULL;'


def build(podman, folder, code=0, **release):
    return only(podman.wheel(write_release_file(folder, **release), "--out", folder / "dist", code=code))


def warnings_of(outcome):
    return {finding["rule"]: finding["message"] for finding in outcome["manifest"]["findings"]}


def test_what_only_the_test_installs_is_an_error_that_can_be_waived(podman, tmp_path):
    binaries = {"tiny/lazy.so": module("lazy", start=importing("pip"))}
    scripts = {"console_scripts": ["tiny = tiny.cli:renamed"]}
    binary_project(tmp_path, "tiny", binaries, "import packaging", files=PYTHON_FILES, entry_points=scripts)
    outcome = build(podman, tmp_path, code=1, wheel={"test": WITH_PYTEST})
    assert "tiny imports packaging" in outcome["message"] and wheels_in(tmp_path) == []
    assert {(severity, rule) for _, severity, rule in findings_in(log_of(outcome))} == {
        ("error", "undeclared-import"),
        ("error", "entry-point"),
    }

    binary_project(
        tmp_path, "tiny", binaries, requires=["packaging"], files=PYTHON_FILES, entry_points=SCRIPT
    )
    waive = [{"rule": "undeclared-import", "match": ["pip"]}]
    outcome = build(podman, tmp_path, wheel={"test": {"imports": ["tiny"]}, "waive": waive})
    assert "tiny/lazy.so imports pip" in log_of(outcome) and "waived: undeclared-import" in smoke_test_of(
        outcome
    )


def test_a_sound_wheel_passes_and_keeps_the_warnings_on_its_files_and_its_process(podman, tmp_path):
    binaries = {
        "tiny/native.so": module("native", "answer", flags=["tiny/csrc/answer.c"]),
        "tiny/fast.so": module("fast", flags=["-ffast-math"]),
    }
    shipped = {**PYTHON_FILES, "tiny/jit/shipped.cu": '#include "common.h"'}
    absent = ["jit/kernel.cu", "jit/common.h", "ops/__init__.py", "tuned/h100.json", "weights.bin"]
    not_for_users = ["README.md", "tests/check.py", "csrc/generate.py", "csrc/inlined.cu", "jit/waived.cu"]
    files = {f"tiny/{path}": "" for path in absent + not_for_users}
    files["tiny/csrc/answer.c"] = '#include "inlined.cu"\n' + function("answer")
    init = "import packaging\nWEIGHTS = 'weights.bin'\nBUILT_FROM = 'answer.c'"
    more = {"entry_points": SCRIPT, "package_data": {"tiny": ["*.so", "jit/shipped.cu"]}}
    binary_project(tmp_path, "tiny", binaries, init, ["packaging"], {**shipped, **files}, **more)
    commit_all(tmp_path)
    write_files(tmp_path, {"tiny/untracked.cu": ""})
    # A path of the build that the wheel has kept must lead nowhere.
    script = "import os, pytest; assert os.path.exists('tiny/jit/kernel.cu') and not os.path.exists('/pro' + 'ject')"
    test = {**WITH_PYTEST, "command": ["python", "-c", script]}
    outcome = build(
        podman, tmp_path, wheel={"test": test, "waive": [{"rule": "missing-files", "match": ["*/waived.cu"]}]}
    )
    assert "2 extension module(s) imported; 2 entry point(s) resolved" in smoke_test_of(outcome)
    assert checks_of(outcome)["test-command"] == "passed"
    assert warnings_of(outcome).keys() == {"flushes-subnormals", "missing-files"}
    assert "tiny/fast.so makes all code" in warnings_of(outcome)["flushes-subnormals"]
    said = " ".join(finding["message"] for finding in outcome["manifest"]["findings"])
    paths = [*absent, *not_for_users, "csrc/answer.c", "jit/shipped.cu", "untracked.cu"]
    assert [path for path in paths if f"tiny/{path}" in said] == absent


@pytest.mark.release
def test_an_sdist_without_a_wheel_in_the_file_is_rehearsed_too(podman, tmp_path):
    files = {"answer.c": '#include "answer.h"\n', "answer.h": function("answer")}
    sections = {"wheel": {"package": "other"}, "companions": {"sdist": {"kind": "sdist", "package": "tiny"}}}
    options = [tiny_project(tmp_path, files, **sections), "--wheel=sdist", "--out", tmp_path / "dist"]
    message = only(podman.wheel(*options, code=1))["message"]
    assert "builds from the source, and not from this sdist" in message and "answer.h" in message
    write_files(tmp_path, {"MANIFEST.in": "include answer.h\n"})
    assert checks_of(only(podman.wheel(*options)))["sdist-build"] == "passed"


@pytest.mark.release
def test_a_hook_of_the_wheel_cannot_supply_what_the_sdist_lacks(podman, tmp_path):
    files = {
        "answer.c": '#include "answer.h"\n',
        "template.c.in": function("answer"),
        "MANIFEST.in": "include *.in *.h",
    }
    hook = {"before_build": ["cp", "template.c.in", "answer.h"]}

    def make(sdist, code):
        file = tiny_project(tmp_path, files, wheel=hook, companions={"sdist": {"kind": "sdist", **sdist}})
        return only(podman.wheel(file, "--wheel=sdist", "--out", tmp_path / "dist", code=code))

    assert "answer.h" in make({}, 1)["message"]
    assert checks_of(make(hook, 0))["sdist-build"] == "passed"


@pytest.mark.release
def test_an_sdist_that_needs_more_than_its_settings_give_is_not_proven(podman, tmp_path):
    sections = {"wheel": {"package": "other"}, "companions": {"sdist": {"kind": "sdist", "package": "tiny"}}}
    file = tiny_project(tmp_path, {"answer.c": "#include <of_another_sdk.h>\n"}, **sections)
    assert (
        checks_of(only(podman.wheel(file, "--wheel=sdist", "--out", tmp_path / "dist")))["sdist-build"]
        == "unverified"
    )


@pytest.mark.release
@pytest.mark.parametrize(
    ("requirement", "for_tests"), [("numpy", []), ("numpy", ["numpy<2"]), ("numpy<2", [])]
)
def test_a_lazy_module_that_was_built_on_numpy_1_must_not_allow_numpy_2(
    podman, tmp_path, requirement, for_tests
):
    flags = ["-include", "numpy/arrayobject.h", "-I{site}/numpy/core/include"]
    binaries = {"tiny/arrays.so": module("arrays", flags=flags, start="import_array();")}
    binary_project(
        tmp_path,
        "tiny",
        binaries,
        requires=[requirement],
        files={"pyproject.toml": BUILD_SYSTEM.format("numpy<2")},
    )
    is_sound = requirement != "numpy"
    outcome = build(
        podman, tmp_path, int(not is_sound), wheel={"test": {"imports": ["tiny"], "requires": for_tests}}
    )
    rule = "undeclared-import" if for_tests else "import-failure"
    assert findings_in(log_of(outcome)) == (set() if is_sound else {("tiny/arrays.so", "error", rule)})
    assert is_sound or "multiarray failed to import" in outcome["message"]


@pytest.mark.release
def test_a_module_that_turns_the_gil_on_is_a_warning(podman, tmp_path):
    free = """#include <Python.h>
        static PyModuleDef_Slot slots[] = {{Py_mod_gil, Py_MOD_GIL_NOT_USED}, {0}};
        static PyModuleDef module = {PyModuleDef_HEAD_INIT, "a_free", .m_slots = slots};
        PyMODINIT_FUNC PyInit_a_free(void) { return PyModuleDef_Init(&module); }"""
    binaries = {"tiny/a_free.so": (free, ["-shared"]), "tiny/locked.so": module("locked")}
    binary_project(tmp_path, "tiny", binaries, "from . import a_free")
    (finding,) = build(podman, tmp_path, row={"python": "3.14t"})["manifest"]["findings"]
    assert finding["rule"] == "enables-gil" and "tiny/locked.so turns the GIL on" in finding["message"]


@pytest.mark.release
def test_another_pybind11_than_torchs_is_named(podman, tmp_path):
    def bound(name, headers):
        code = f"#include <pybind11/pybind11.h>\nPYBIND11_MODULE({name}, m) {{}}"
        return code, ["-shared", f"-I{{site}}/{headers}/include", "-L{site}/torch/lib", "-lc10", "-lstdc++"]

    binaries = {"tiny/same.so": bound("same", "torch"), "tiny/other.so": bound("other", "pybind11")}
    binary_project(
        tmp_path, "tiny", binaries, "", ["torch"], {"pyproject.toml": BUILD_SYSTEM.format("pybind11==2.13.6")}
    )
    setup = tmp_path / "setup.py"
    setup.write_text(setup.read_text().replace("}.c", "}.cpp"))
    outcome = build(podman, tmp_path, row={"torch": "2.11.0", "cuda": "13.0"})
    assert findings_in(log_of(outcome)) == {("tiny/other.so", "warning", "pybind11-abi")}
    assert "__pybind11_internals_v5" in warnings_of(outcome)["pybind11-abi"]


@pytest.mark.release
def test_stand_ins_and_effects_work_under_qemu(podman, tmp_path):
    binaries = {
        **link_stubs("libGL.so.1"),
        "tiny/viewer.so": module("viewer", "glClear", "forgotten", flags=["-l:libGL.so.1"]),
        "tiny/fast.so": module("fast", flags=["-ffast-math"]),
    }
    binary_project(tmp_path, "tiny", binaries)
    assert findings_in(log_of(build(podman, tmp_path, code=1, row={"arch": FOREIGN}))) == {
        ("tiny/viewer.so", "error", "undefined-symbol"),
        ("tiny/fast.so", "warning", "flushes-subnormals"),
    }
