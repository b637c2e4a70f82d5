"""The copy of the source in which `test.command` runs. Nothing in it may stand in for the wheels."""

from __future__ import annotations

import os
import shutil
import sys
from pathlib import Path

from .. import distributions, source, wheel_code

TEST_FOLDERS = {"test", "tests", "testing"}
CODE = (".py", ".pyc")
METADATA = (".egg-info", ".dist-info")


def is_test_file(name: str) -> bool:
    return name == "conftest.py" or name.startswith("test_") or name.endswith("_test.py")


def is_project(folder: Path) -> bool:
    """Tells a project's folder from its package, which often has the same name."""
    has_build_file = (folder / "setup.py").exists() or (folder / "pyproject.toml").exists()
    return has_build_file and not (folder / "__init__.py").exists()


def keep_only_tests(folder: Path) -> None:
    for entry in list(folder.iterdir()):
        if entry.name in TEST_FOLDERS - {"testing"} or is_test_file(entry.name):
            continue
        if entry.is_dir() and not entry.is_symlink():
            keep_only_tests(entry)
        else:
            entry.unlink()
    if not any(folder.iterdir()):
        folder.rmdir()


def hide_modules(folder: Path, names: set[str], namespaces: set[str], in_package: bool = False) -> None:
    """Removes the code of these top-level modules, and keeps tests and data.

    Python joins all folders that have the name of a namespace package, so those lose their data too.
    """
    for entry in list(folder.iterdir()):
        is_named = entry.name.partition(".")[0] in names
        if entry.name in TEST_FOLDERS or entry.name == ".git" or (is_test_file(entry.name) and not is_named):
            continue
        if entry.is_symlink() and entry.is_dir():
            if is_named or in_package:
                entry.unlink()
        elif entry.is_dir() and entry.suffix in METADATA:
            entry.rename(entry.with_name(entry.name + ".hidden"))  # importlib.metadata would find it first
        elif entry.is_dir():
            is_package = not in_package and entry.name in names and not is_project(entry)
            if is_package and entry.name in namespaces:
                keep_only_tests(entry)
            else:
                hide_modules(entry, names, namespaces, in_package or is_package)
        elif (is_named or in_package) and (
            entry.name.endswith(CODE) or distributions.LIBRARY.search(entry.name)
        ):
            entry.unlink()


def standard_modules() -> set[str]:
    entries = [
        name for folder in sys.path if folder.startswith(sys.base_prefix) for name in Path(folder).glob("*")
    ]
    return {*sys.builtin_module_names, *(entry.name.partition(".")[0] for entry in entries)}


def hide_what_wheels_need(top: Path, wheels: list[Path], names: set[str], site: Path) -> None:
    """Hides `names`, the wheels' own modules, and those that the wheels import and nothing installed has."""
    own = wheel_code.top_levels(set().union(*map(wheel_code.modules_of, wheels)))
    imported = set().union(*map(wheel_code.names_imported_by, wheels))
    installed = {entry.name.partition(".")[0] for entry in site.iterdir()}
    regular = {name for name in own if any(site.glob(f"{name}/__init__.*")) or not (site / name).is_dir()}
    unmet = imported - installed - standard_modules()
    hide_modules(top, names | own | unmet, own - regular)


def move(destination: Path, texts: list[str]) -> Path:
    """Returns the project's new folder. A path that the build wrote into a wheel must lead nowhere.

    The old path stays if one of `texts`, which are the test's commands and variables, names it.
    """
    if any(f"{source.PROJECT}/" in f"{text}/".replace(":", "/") for text in texts):
        return source.PROJECT
    top = source.top()
    inner = source.PROJECT.resolve().relative_to(top)
    shutil.move(top, destination)
    if source.PROJECT.is_symlink():
        os.unlink(source.PROJECT)
    return destination / inner
