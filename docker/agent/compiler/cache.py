"""The compiler cache.

What a compile reads is known only after it ran, so the key of its command leads to a list of inputs.
That list and the state of those inputs now make the next key. It leads to the object, or to another
list if the compile read other files in that state. So an object's key covers all that it was made from.
"""

from __future__ import annotations

import os
import re
import shutil
from typing import Any, NamedTuple

from . import rehearsal
from .call import Call
from .compilation import Compilation
from .config import Config
from .discovery import discover
from .host_commands import Uncacheable
from .input_lists import InputList, InputLists
from .inputs import Inputs, Observer, digest
from .process import Cost
from .store import Store

# What gcc, nvcc and their programs take from the environment. SOURCE_DATE_EPOCH changes with every
# commit, so it counts only for a source that can expand __DATE__ or its like, through `preprocessed`.
GCC_VARIABLES = (
    r"CPATH|\w+_INCLUDE_PATH|GCC_\w+|COMPILER_PATH|LD_PRELOAD|LD_LIBRARY_PATH|LANG|LC_ALL|LC_CTYPE"
)
NVCC_VARIABLES = (
    rf"{GCC_VARIABLES}|NVCC_(?!THREADS$)\w+|NV_\w+|_*NVVM\w+|CICC_\w+|(SYSTEM_)?INCLUDES"
    r"|(CUDAFE|PTXAS|OCG|LLVMC|LLVMDIS|NVASM|NVLINK|FATBINARY)_FLAGS"
)


class Step(NamedTuple):
    key: str
    inputs: Inputs  # the list that is stored under it


class Cache:
    def __init__(self, call: Call, output: str, config: Config, scratch: str) -> None:
        """`call` names no output, so that builds for several Pythons share objects."""
        self.output = output
        self.no_cache = config.no_cache
        self.is_header = call.makes_precompiled_header()
        self.miss = ""  # why `fetch` found nothing
        self.store = Store(config, scratch)
        self.observer = Observer(call, output, config, scratch)
        wanted = NVCC_VARIABLES if call.is_nvcc else GCC_VARIABLES
        variables = sorted(item for item in call.env.items() if re.fullmatch(wanted, item[0]))
        # gcc takes its assembler from PATH.
        programs = [call.sources()[0], shutil.which("as", path=call.env.get("PATH")) or ""]
        self.command_key = digest(
            [
                [config.identity, config.precompile, call.name, call.words(), call.option_texts, variables],
                list(map(self.observer.contents, programs)),
                # nvcc makes symbol names from these two.
                [os.path.basename(output), os.path.realpath(call.sources()[0])] if call.is_nvcc else [],
                rehearsal.applies(call, config),
            ]
        )
        self.lists = InputLists(config, self.command_key)

    def _next_key(self, step: Step) -> str:
        return digest([step.key, self.observer.state_of(step.inputs)])

    def _walk(self) -> tuple[str, list[Step], dict[str, Any] | None]:
        """Returns the last key, the steps that led to it, and the note of its object if there is one."""
        key = self.command_key
        steps: list[Step] = []
        while not self.no_cache and (note := self.store.get(key)):
            if "inputs" not in note:
                return key, steps, note
            steps.append(Step(key, Inputs(*note["inputs"])))
            key = self._next_key(steps[-1])
        return key, steps, None

    def _find(self) -> tuple[Step, dict[str, Any]] | None:
        _, steps, note = self._walk()
        if note:
            return steps[-1], note
        tried = {self.lists.path(*step) for step in steps}
        for path in self.lists.newest():
            if path not in tried and (entry := self.lists.read(path)):
                step = Step(entry.key, entry.inputs)
                if (note := self.store.get(self._next_key(step))) and "inputs" not in note:
                    return step, note
        self.miss = self._explain_miss(bool(steps))
        return None

    def _short_digests(self, inputs: Inputs) -> list[str]:
        return [self.observer.contents(path)[:8] for path in inputs.files]

    def _explain_miss(self, is_known: bool) -> str:
        last = next(filter(None, map(self.lists.read, self.lists.newest())), None)
        if not last:
            return "an input changed" if is_known else "its source, command, variables or toolchain are new"
        for path, then, now in zip(last.inputs.files, last.contents, self._short_digests(last.inputs)):
            if then != now:
                return f"{os.path.normpath(path)} changed"
        return "a header appeared, the date or folder changed, or the cache dropped its object"

    def _keep_list(self, step: Step) -> None:
        self.lists.write(InputList(step.key, step.inputs, self._short_digests(step.inputs)))

    def _note_origin(self, inputs: Inputs) -> None:
        if self.is_header:
            self.observer.note_origin(self._next_key(Step(self.command_key, inputs)))

    def fetch(self) -> Compilation | None:
        """Writes the object on a hit."""
        if self.no_cache:
            self.miss = "--no-cache was given"
            return None
        try:
            if not (found := self._find()):
                return None
            step, note = found
            shutil.move(self.store.file, self.output)
            self._note_origin(step.inputs)
        except Uncacheable as reason:
            self.miss = str(reason)  # the preprocessor failed, and the compile will show why
            return None
        if not self.lists.touch(*step):
            self._keep_list(step)
        return Compilation(0, 0, note["stdout"], note["stderr"], note["headers"], [], Cost(*note["cost"]))

    def add(self, made: Compilation) -> None:
        if not made.headers:
            raise Uncacheable("the compiler listed none of its inputs")
        inputs = discover(self.observer, made.headers, made.embedded, made.started)
        self._note_origin(inputs)
        # Another build may have added to the path since this one missed.
        key, steps, note = self._walk()
        if note:
            return
        stored = True
        if not steps or digest(steps[-1].inputs) != digest(inputs):
            stored = self.store.put(key, {"inputs": inputs})
            steps.append(Step(key, inputs))
            key = self._next_key(steps[-1])
        note = {"stdout": made.stdout, "stderr": made.stderr, "headers": made.headers, "cost": made.cost}
        if not stored or not self.store.put(key, note, self.output):
            raise Uncacheable("ccache failed")
        self._keep_list(steps[-1])
