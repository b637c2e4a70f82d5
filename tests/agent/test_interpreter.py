"""The target's virtual environment, which is a tree of links into the parts."""

import os
import sys

import pytest
from agent.links import link_into
from agent.tasks.common import TargetPython
from support.agent_container import THIS_PYTHON, files_in, installed, record, write_program, write_zip
from support.projects import write_files

from agent import interpreter, protocol


def parts(folder, *contents):
    for number, files in enumerate(contents):
        write_files(folder / f"part-{number}", files)
    return [str(folder / f"part-{number}") for number in range(len(contents))]


def create_venv(as_installed=False, **fields):
    interpreter.create_venv(record(TargetPython, **THIS_PYTHON | fields), as_installed)


def test_folders_of_one_name_merge_and_the_first_file_wins(tmp_path):
    write_files(tmp_path, {"a/x/y/same": "a", "a/x/y/a": "", "b/x/y/same": "b", "b/x/y/b": "", "b/own/b": ""})
    for name in "ab":
        link_into(tmp_path / "merged", (tmp_path / name).iterdir())
    assert files_in(tmp_path / "merged/x/y") == {"same", "a", "b"}
    assert (tmp_path / "merged/x/y/same").read_text() == "a" and (tmp_path / "merged/own").is_symlink()
    assert files_in(tmp_path / "a") == {"x/y/same", "x/y/a"}


@pytest.mark.parametrize("as_installed", [False, True])
def test_the_environments_python_imports_from_every_part(container, as_installed):
    create_venv(
        as_installed, site=parts(container, {"a.py": "", "part.json": ""}, {"b.py": "", "bin/tool": ""})
    )
    printed = protocol.output_of(
        interpreter.PYTHON.with_name("python3"), "-c", "import a, b, sys; print(sys.prefix)"
    )
    assert printed == f"{interpreter.VENV}\n" and interpreter.SITE.is_symlink() == as_installed
    assert interpreter.PYTHON.with_name("tool").exists() and not (interpreter.SITE / "part.json").exists()


def test_two_versions_of_a_package_are_never_mixed_but_namespaces_are_shared(container):
    first = installed("numpy", "2", ["numpy/__init__.py"]) | installed("cublas", "2", ["nvidia/cublas/a.so"])
    second = installed("NumPy", "1", ["numpy/__init__.py", "numpy/old.py"])
    second |= installed("cublas", "1", ["nvidia/__init__.py", "nvidia/cublas/a.so"]) | {
        "nvidia/cudnn/b.so": ""
    }
    create_venv(site=parts(container, first, second))
    site = interpreter.SITE
    assert os.listdir(site / "numpy") == ["__init__.py"] and not list(site.glob("*-1.dist-info"))
    assert (site / "nvidia/cublas/a.so").read_text() == "2" and (site / "nvidia/cudnn/b.so").exists()


@pytest.mark.parametrize("scheme", ["", "mine-2.data/platlib/"])
def test_a_given_wheel_gets_real_folders_and_hides_the_images_copy(container, scheme):
    wheel = installed("mine", "2", [f"{scheme}space/mine/a.py", "top.py"])
    write_zip(protocol.TASK_FOLDER / "wheels/mine-2-py3-none-any.whl", wheel)
    part, image = parts(
        container, {"space/other.py": ""}, installed("mine", "1", ["top.py"]) | {"kept.py": ""}
    )
    create_venv(site=[part], image_site=[image])
    assert sorted(os.listdir(interpreter.SITE)) == ["kept.py", "space"]
    assert not (interpreter.SITE / "space").is_symlink() and (interpreter.SITE / "space/other.py").exists()


def test_a_foreign_python_starts_under_qemu_and_believes_that_it_is_the_launcher(container):
    write_program(container / "usr/bin/qemu-aarch64-static", 'printf "%s\\n" "$@"')
    create_venv(arch="aarch64", emulator=str(container), python="3.14t", python_program="/a part/python")
    launcher = interpreter.PYTHON.with_name("python3.14")
    words = protocol.output_of(launcher, "-V").splitlines()
    assert words[2:] == [
        "-L",
        f"{container}/usr/aarch64-linux-gnu",
        "-0",
        str(launcher),
        "/a part/python",
        "-V",
    ]


def test_a_framework_may_print_while_it_is_imported(tmp_path):
    write_files(tmp_path, {"noisy.py": "print('hello')\nversion = '2.9'\n"})
    probe = {"module": "noisy", "expressions": {"version": "noisy.version"}}
    python = [sys.executable, "-S"]
    assert interpreter.ask_framework(probe, python, {"PYTHONPATH": str(tmp_path)}) == {"version": "2.9"}
    with pytest.raises(protocol.Failure, match="importing noisy failed"):
        interpreter.ask_framework(probe, python, {})
