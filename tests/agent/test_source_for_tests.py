"""The copy of the source in which `test.command` runs."""

import pytest
from agent.test import source_copy
from support.agent_container import files_in, write_zip
from support.projects import write_files


def test_hiding_a_package_removes_its_code_and_keeps_tests_data_and_other_code(tmp_path):
    code = [
        "pkg/pkg/__init__.py",
        "pkg/pkg/sub/a.py",
        "src/pkg.cpython-312-x86_64-linux-gnu.so",
        "test_it.py",
        "pkg/pkg/libcore.so.1",
    ]
    kept = ["pkg/setup.py", "pkg/pkg/data.json", "pkg/pkg/tests/helper.py", "pkg/pkg/a_test.py", "other.py"]
    write_files(tmp_path, dict.fromkeys([*code, *kept, "pkg.egg-info/PKG-INFO"], ""))
    (tmp_path / "src/pkg").symlink_to("../pkg/pkg")
    source_copy.hide_modules(tmp_path, {"pkg", "test_it"}, set())
    assert files_in(tmp_path) == {*kept, "pkg.egg-info.hidden/PKG-INFO"}
    assert not (tmp_path / "src/pkg").exists()


def hide(folder, wheel, source):
    """Returns what is left of the source."""
    write_zip(folder / "p.whl", wheel)
    write_files(folder / "site", {**wheel, "numpy/__init__.py": ""})
    write_files(folder / "source", dict.fromkeys(source, ""))
    source_copy.hide_what_wheels_need(folder / "source", [folder / "p.whl"], set(), folder / "site")
    return files_in(folder / "source")


def test_a_module_that_the_wheel_imports_and_lacks_is_hidden(tmp_path):
    wheel = {"p/__init__.py": "import json, numpy\nimport numpy\ndef later():\n    import helpers\n"}
    kept = {"examples/json/a.py", "examples/numpy/a.py", "tool.py", "tests/helpers.py"}
    assert hide(tmp_path, wheel, [*kept, "helpers.py"]) == kept


def test_the_source_adds_nothing_to_a_namespace_package(tmp_path):
    kept = {"p/data.json", "space/a/tests/data.json"}
    source = [*kept, "space/a/data.json", "space/forgotten/__init__.py", "space/testing/b.py"]
    assert hide(tmp_path, {"p/__init__.py": "", "space/a/__init__.py": ""}, source) == kept
    assert not (tmp_path / "source/space/forgotten").exists()


@pytest.mark.parametrize("text", ["/project", "/project/tests", "/project:/other"])
def test_the_source_stays_for_a_test_that_names_its_path(tmp_path, text):
    assert str(source_copy.move(tmp_path, ["pytest", text])) == "/project"
