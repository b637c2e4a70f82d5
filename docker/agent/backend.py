"""Calls a project's PEP 517 backend, which runs in the target's Python."""

from __future__ import annotations

import email
import re
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from importlib import metadata
from pathlib import Path

import build

from .interpreter import PYTHON, SITE
from .protocol import Failure, Json


class Backend:
    def __init__(self, job: Json, folder: Path) -> None:
        self.distribution = job["distribution"]
        self.settings = job["config_settings"]
        self.status = 0
        try:
            self.builder = build.ProjectBuilder(folder, python_executable=str(PYTHON), runner=self.run_hook)
        except (build.BuildException, build.BuildSystemTableValidationError) as error:
            raise Failure(str(error), "name the folder of setup.py or pyproject.toml", "input") from None

    def run_hook(
        self, cmd: Sequence[str], cwd: str | None = None, extra_environ: Mapping[str, str] | None = None
    ) -> None:
        assignments = [f"{name}={value}" for name, value in (extra_environ or {}).items()]
        self.status = subprocess.call(
            ["env", *assignments, *cmd], cwd=cwd, stdin=subprocess.DEVNULL, stderr=sys.stdout
        )
        if self.status != 0:
            raise subprocess.CalledProcessError(self.status, cmd)

    def missing_requirements(self) -> list[str]:
        """Asking costs a whole run of setup.py, so it is done only after a failure."""
        print("asking the backend whether it lacks a requirement", flush=True)
        try:
            wanted = self.builder.get_requires_for_build(self.distribution, self.settings)
        except build.BuildBackendException:
            return []
        present = {normalised(each.metadata["Name"]) for each in metadata.distributions(path=[str(SITE)])}
        return sorted(each for each in wanted if normalised(re.split(r"[^\w.-]", each)[0]) not in present)

    def failure(self, error: Exception) -> Failure:
        status = self.status
        print(error, flush=True)
        return Failure("the build failed", status=status, missing=self.missing_requirements())

    def version(self) -> str:
        with tempfile.TemporaryDirectory() as scratch:
            try:
                folder = Path(self.builder.metadata_path(scratch))
            except build.BuildBackendException as error:
                raise self.failure(error) from None
            return str(email.message_from_bytes((folder / "METADATA").read_bytes())["Version"])

    def build(self, output: Path) -> Path:
        try:
            return Path(self.builder.build(self.distribution, output, self.settings))
        except build.BuildBackendException as error:
            raise self.failure(error) from None


def normalised(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()
