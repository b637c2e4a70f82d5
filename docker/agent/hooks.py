"""The release file's own commands: `before_build`, `after_build` and `test.command`."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path

from .protocol import Failure, Refusal, progress, run

BUILT_FILE = "TEBUILD_BUILT_FILE"
TEST_FOLDERS = {"test", "tests", "testing"}
TEST_FIX = "the log has its output; it has no GPU, and only `test.requires` beside the wheels"
IMPORTABLE = (".py", ".pyc", ".so")


def run_commands(key: str, commands: list[list[str]], folder: Path, env: Mapping[str, str]) -> None:
    is_test = key.startswith("test.")
    for command in commands:
        progress(f"{key}: {command[0]}")
        try:
            run(command, f"`{key}`", cwd=folder, env=env)
        except OSError as error:
            packages = "`test.requires`" if is_test else "`build_requires` or `system_packages`"
            raise Refusal(
                f"`{key}` cannot start {command[0]}: {error.strerror}",
                f"list its package in {packages}; put `python` or `sh` before a script",
            ) from None
        except Failure as failure:
            if is_test:
                failure.report["fix"] = TEST_FIX
            raise


def after_build(commands: list[list[str]], folder: Path, file: Path) -> Path:
    """Returns the built file, which the commands may have replaced."""
    if not commands:
        return file
    run_commands("after_build", commands, folder, {**os.environ, BUILT_FILE: str(file)})
    left = sorted(file.parent.glob(f"*{file.suffix}"))
    if len(left) != 1:
        raise Refusal(
            f"`after_build` left {len(left)} {file.suffix} files in {file.parent}",
            f"change ${BUILT_FILE} in place, or replace it with one file in its folder",
        )
    return left[0]


def is_test_file(name: str) -> bool:
    return name == "conftest.py" or name.startswith("test_") or name.endswith("_test.py")


def is_project(folder: Path) -> bool:
    """Tells a project's folder from its package, which often has the same name."""
    has_build_file = (folder / "setup.py").exists() or (folder / "pyproject.toml").exists()
    return has_build_file and not (folder / "__init__.py").exists()


def hide_modules(folder: Path, names: set[str], in_package: bool = False) -> None:
    """Removes the code of these top-level modules from a copy of the source, and keeps tests and data."""
    for entry in list(folder.iterdir()):
        is_named = entry.name.partition(".")[0] in names
        if entry.name in TEST_FOLDERS or entry.name == ".git" or (is_test_file(entry.name) and not is_named):
            continue
        if entry.is_symlink() and entry.is_dir():
            if is_named or in_package:
                entry.unlink()
        elif entry.is_dir() and entry.suffix == ".egg-info":
            entry.rename(entry.with_name(entry.name + ".hidden"))  # importlib.metadata would find it first
        elif entry.is_dir():
            hide_modules(entry, names, in_package or (entry.name in names and not is_project(entry)))
        elif (is_named or in_package) and entry.name.endswith(IMPORTABLE):
            entry.unlink()
