"""Asks the compilers what they make of a call, rather than model their options."""

from __future__ import annotations

import os
import re
import shlex

from .call import Call
from .config import Config
from .process import read_text, run, write_file


class Uncacheable(Exception):
    """Says why the inputs of a compile cannot all be known."""


class HostCommands:
    def __init__(self, call: Call, config: Config, scratch: str) -> None:
        self.scratch = scratch
        self.source = call.sources()[0]
        self.program = config.programs["g++" if call.is_nvcc else call.name]
        self.passes = [call]  # gcc's runs over the source: for nvcc, the host's and one for each GPU target
        self.words = call.words()  # the arguments of every program that the call runs
        if call.is_nvcc:
            self._ask_nvcc(call, config.programs["nvcc"])

    def _output_of(self, argv: list[str], env: dict[str, str]) -> tuple[str, str]:
        out, errors = f"{self.scratch}/query.out", f"{self.scratch}/query.err"
        if run(argv, {**env, "LC_ALL": "C", "TMPDIR": self.scratch}, out, errors) != 0:
            raise Uncacheable(f"{os.path.basename(argv[0])} did not answer a query")
        return read_text(out), read_text(errors)

    def _ask_nvcc(self, call: Call, nvcc: str) -> None:
        argv = [nvcc, *call.words(), "--dryrun", "-o", f"{self.scratch}/query.o"]
        lines = self._output_of(argv, call.env)[1].splitlines()
        try:
            commands = [shlex.split(line[3:]) for line in lines if re.match(r"#\$ (?!\w+=)", line)]
        except ValueError:
            raise Uncacheable("nvcc's commands cannot be read") from None
        self.words = [word for command in commands for word in command[1:]]
        over_source = [
            command for command in commands if command[0] == self.program and self.source in command
        ]
        self.passes = [Call("g++", command[1:], call.env) for command in over_source]
        if not self.passes:
            raise Uncacheable("nvcc names no run of the preprocessor")

    def _preprocess(self, call: Call, *more: str) -> tuple[str, str]:
        call = call.copy()
        call.remove("-c", "-E", "-o")
        return self._output_of([self.program, *call.words(), "-E", *more], call.env)

    def preprocessed(self) -> list[str]:
        return [self._preprocess(each, "-dD")[0] for each in self.passes]

    def describe(self) -> str:
        """What `gcc -v` says for an empty file: its specs, the options of cc1 and the search path."""
        empty = f"{self.scratch}/empty{os.path.splitext(self.source)[1]}"
        write_file(empty, "")
        call = self.passes[0].copy()
        call.remove("", "-include", "-imacros")
        return self._preprocess(call, "-v", "-w", empty)[1]
