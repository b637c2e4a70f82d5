"""The release file's own commands: `before_build`, `after_build` and `test.command`."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path

from . import history
from .protocol import Failure, Refusal, progress, run

BUILT_FILE = "TEBUILD_BUILT_FILE"
TEST_FIX = "the log has its output; it has no GPU, and only `test.requires` beside the wheels"


def run_commands(key: str, commands: list[list[str]], folder: Path, env: Mapping[str, str]) -> None:
    is_test = key.startswith("test.")
    for command in commands:
        progress(f"{key}: {command[0]}")
        history.enter(folder, env)
        history.add(command)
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
