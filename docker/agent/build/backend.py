"""Calls a project's PEP 517 backend, which runs in the target's Python."""

from __future__ import annotations

import email
import re
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from email.message import Message
from importlib import metadata
from pathlib import Path
from typing import Literal, cast

import build

from .. import history
from ..distributions import normalized
from ..interpreter import PYTHON, SITE
from ..protocol import Failure, Refusal
from ..tasks.build import BuildRequest
from . import temporary_names


class Backend:
    def __init__(self, request: BuildRequest, folder: Path) -> None:
        self.distribution = cast('Literal["sdist", "wheel"]', request["distribution"])
        # meson-python takes each of meson's arguments as an item of a list.
        self.settings = {
            key: text.strip().split("\n") if key.endswith("-args") and "\n" in text else text
            for key, text in request["settings"]["config_settings"].items()
        }
        self.status = 0
        self.output: int | None = None
        command = ["python", "-m", "build", "--no-isolation", "--skip-dependency-check"]
        for key, value in self.settings.items():
            command += [f"-C{key}={text}" for text in ([value] if isinstance(value, str) else value)]
        history.add([*command, f"--{self.distribution}"])
        try:
            self.builder = build.ProjectBuilder(folder, python_executable=str(PYTHON), runner=self.run_hook)
        except (build.BuildException, build.BuildSystemTableValidationError) as error:
            raise Refusal(str(error), "set `directory` to the folder of setup.py or pyproject.toml") from None

    def run_hook(
        self, cmd: Sequence[str], cwd: str | None = None, extra_environ: Mapping[str, str] | None = None
    ) -> None:
        assignments = [f"{name}={value}" for name, value in (extra_environ or {}).items()]
        self.status = subprocess.call(
            ["env", f"{temporary_names.VARIABLE}=1", *assignments, *cmd],
            cwd=cwd,
            stdin=subprocess.DEVNULL,
            stdout=self.output,
            stderr=subprocess.STDOUT,
        )
        if self.status != 0:
            raise subprocess.CalledProcessError(self.status, cmd)

    def missing_requirements(self) -> list[str]:
        """Asking the backend costs a whole run of setup.py, so this is called only after a failure."""
        self.output = subprocess.DEVNULL  # the log is to end with the failure itself
        try:
            wanted = self.builder.get_requires_for_build(self.distribution, self.settings)
        except build.BuildBackendException:
            return []
        present = {normalized(each.metadata["Name"]) for each in metadata.distributions(path=[str(SITE)])}
        return sorted(each for each in wanted if normalized(re.split(r"[^\w.-]", each)[0]) not in present)

    def failure(self, error: Exception) -> Failure:
        if self.status == 0:
            print(error, flush=True)  # no hook failed, so nothing else has said why
        failure = Failure("the build failed", status=self.status)
        failure.report["missing_requirements"] = self.missing_requirements()
        return failure

    def metadata(self) -> Message:
        with tempfile.TemporaryDirectory() as scratch:
            try:
                folder = Path(self.builder.metadata_path(scratch))
            except build.BuildBackendException as error:
                raise self.failure(error) from None
            return email.message_from_bytes((folder / "METADATA").read_bytes())

    def version(self) -> str:
        return str(self.metadata()["Version"])

    def build(self, output: Path) -> Path:
        try:
            return Path(self.builder.build(self.distribution, output, self.settings))
        except build.BuildBackendException as error:
            raise self.failure(error) from None
