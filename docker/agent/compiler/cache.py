"""The compiler cache.

What a compile reads is known only after it ran, so the key of its command leads to a list of inputs.
That list and the state of those inputs now make the next key. It leads to the object, or to another
list if the compile read other files in that state. So an object's key covers all that it was made from.
"""

from __future__ import annotations

import os
import re
import shutil
from typing import Any

from . import rehearsal
from .call import Call
from .ccache import Ccache
from .compilation import Compilation
from .config import Config
from .discovery import discover
from .host_commands import Uncacheable
from .input_lists import InputLists, KeyedInputs
from .inputs import Inputs, Observer, digest
from .process import Cost

# gcc, nvcc and their programs read these variables. SOURCE_DATE_EPOCH changes with every
# commit, so it counts only for a source that can expand __DATE__ or its like, through `preprocessed`.
GCC_VARIABLES = (
    r"CPATH|\w+_INCLUDE_PATH|GCC_\w+|COMPILER_PATH|LD_PRELOAD|LD_LIBRARY_PATH|LANG|LC_ALL|LC_CTYPE"
)
NVCC_VARIABLES = (
    rf"{GCC_VARIABLES}|NVCC_(?!THREADS$)\w+|NV_\w+|_*NVVM\w+|CICC_\w+|(SYSTEM_)?INCLUDES"
    r"|(CUDAFE|PTXAS|OCG|LLVMC|LLVMDIS|NVASM|NVLINK|FATBINARY)_FLAGS"
)


class Cache:
    def __init__(self, call: Call, output: str, config: Config, scratch: str) -> None:
        """`call` names no output, so that builds for several Pythons share objects."""
        self.output = output
        self.no_cache = config.no_cache
        self.is_header = call.makes_precompiled_header()
        self.miss = ""  # why `fetch` found nothing
        self.ccache = Ccache(config, scratch)
        self.observer = Observer(call, output, config, scratch)
        wanted = NVCC_VARIABLES if call.is_nvcc else GCC_VARIABLES
        variables = sorted(item for item in call.env.items() if re.fullmatch(wanted, item[0]))
        # gcc takes its assembler from PATH.
        programs = [call.sources()[0], shutil.which("as", path=call.env.get("PATH")) or ""]
        self.command_key = digest(
            [
                [config.identity, config.precompile, call.name, call.words(), call.option_texts, variables],
                list(map(self.observer.contents, programs)),
                # nvcc makes symbol names from the output's name and the source's path.
                [os.path.basename(output), os.path.realpath(call.sources()[0])] if call.is_nvcc else [],
                rehearsal.applies(call, config),
            ]
        )
        self.lists = InputLists(config, self.command_key)

    def _next_key(self, listed: KeyedInputs) -> str:
        return digest([listed.key, self.observer.state_of(listed.inputs)])

    def _walk(self) -> tuple[str, list[KeyedInputs], dict[str, Any] | None]:
        """Returns the last key, the lists that led to it, and the note of its object if there is one."""
        key = self.command_key
        chain: list[KeyedInputs] = []
        while not self.no_cache and (note := self.ccache.get(key)):
            if "inputs" not in note:
                return key, chain, note
            chain.append(KeyedInputs(key, Inputs(*note["inputs"])))
            key = self._next_key(chain[-1])
        return key, chain, None

    def _find(self) -> tuple[KeyedInputs, dict[str, Any]] | None:
        _, chain, note = self._walk()
        if note:
            return chain[-1], note
        for listed, _ in self.lists.newest(skipping=chain):
            if (note := self.ccache.get(self._next_key(listed))) and "inputs" not in note:
                return listed, note
        self.miss = self._explain_miss(bool(chain))
        return None

    def _short_digests(self, inputs: Inputs) -> list[str]:
        return [self.observer.contents(path)[:8] for path in inputs.files]

    def _explain_miss(self, is_known: bool) -> str:
        if not (last := next(self.lists.newest(), None)):
            return "an input changed" if is_known else "its source, command, variables or toolchain are new"
        listed, digests = last
        for path, then, now in zip(listed.inputs.files, digests, self._short_digests(listed.inputs)):
            if then != now:
                return f"{os.path.normpath(path)} changed"
        return "a header appeared, the date or folder changed, or the cache dropped its object"

    def _note_origin(self, inputs: Inputs) -> None:
        if self.is_header:
            self.observer.note_origin(self._next_key(KeyedInputs(self.command_key, inputs)))

    def fetch(self) -> Compilation | None:
        """On a hit, writes the object and returns what its compile printed and cost."""
        if self.no_cache:
            self.miss = "--no-cache was given"
            return None
        try:
            if not (found := self._find()):
                return None
            listed, note = found
            shutil.move(self.ccache.file, self.output)
            self._note_origin(listed.inputs)
        except Uncacheable as reason:
            self.miss = str(reason)  # the preprocessor failed, and the compile will show why
            return None
        if not self.lists.touch(listed):
            self.lists.write(listed, self._short_digests(listed.inputs))
        return Compilation(0, 0, note["stdout"], note["stderr"], note["headers"], [], Cost(*note["cost"]))

    def add(self, made: Compilation) -> None:
        if not made.headers:
            raise Uncacheable("the compiler listed none of its inputs")
        inputs = discover(self.observer, made.headers, made.embedded, made.started)
        self._note_origin(inputs)
        # Another build may have added to the chain of keys since this one missed.
        key, chain, note = self._walk()
        if note:
            return
        stored = True
        if not chain or digest(chain[-1].inputs) != digest(inputs):
            stored = self.ccache.put(key, {"inputs": inputs})
            chain.append(KeyedInputs(key, inputs))
            key = self._next_key(chain[-1])
        note = {"stdout": made.stdout, "stderr": made.stderr, "headers": made.headers, "cost": made.cost}
        if not stored or not self.ccache.put(key, note, self.output):
            raise Uncacheable("ccache failed")
        self.lists.write(chain[-1], self._short_digests(inputs))
