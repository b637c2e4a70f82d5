"""Caches cicc and ptxas, which nvcc runs once for each GPU target, by the contents of their input.

Calls with different lists of targets then share what they have in common. nvcc stays the driver, and no
option of these programs is known here: a step's input is each file of the compile's scratch folder that an
argument names and that exists, and its output is each such file that it is seen to write.
"""

from __future__ import annotations

import contextlib
import json
import os
import re
import tempfile
import time
from collections.abc import Iterable

from . import caller, events, version_macros
from .cache import Cache, Entry
from .call import Call
from .caller import OBSERVATIONS, Cost
from .config import Config
from .files import append_to, read_bytes, read_text, write_file
from .gpu_targets import GPU_OPTIONS
from .inputs import Present, digest
from .observation import (
    FOLDER,
    READ,
    SPARED,
    UNOBSERVED,
    UNOBSERVED_VARIABLES,
    WROTE,
    Log,
    Observation,
    Uncacheable,
    observed,
    read_log,
    without_observer,
)

# native/observe.c makes this request of the server, in a process that has this variable.
REQUEST = "--gpu-step"
VARIABLE = "TEBUILD_GPU_STEPS"
MODULE_NUMBER = "TEBUILD_MODULE_NUMBER"
NO_LOG = f"{UNOBSERVED}found no room for the log of what it read\0"


def variables_for(call: Call, output: str) -> dict[str, str]:
    """The module's number tells two compiles of one source apart, and is the same for any GPU targets."""
    common = version_macros.without_values(call)
    common.remove(*GPU_OPTIONS)
    words = [option.words for option in common.options]
    number = int(digest([words, os.path.basename(output)])[:7], 16) + 1
    return {VARIABLE: "1", MODULE_NUMBER: str(number)}


def cold_cost(cost: Cost, spared: Iterable[str]) -> Cost:
    """What a compile would have cost with none of its steps from the cache, which is what slices plan by."""
    steps = [Cost(*json.loads(each)[1]) for each in spared]
    return cost._replace(
        seconds=round(cost.seconds + sum(each.seconds for each in steps), 3),
        peak_memory=max(each.peak_memory for each in [cost, *steps]),
        memory_levels=() if steps else cost.memory_levels,
    )


class Step:
    def __init__(self, argv: list[str], config: Config, folder: str) -> None:
        """`folder` is empty, and lies in the compile's scratch folder."""
        self.argv, self.config, self.folder = argv, config, folder
        self.scratch = os.path.dirname(folder)
        self.env = without_observer(caller.environment, config)
        del self.env[VARIABLE]
        named = (word[word.index(self.scratch) :] for word in argv if self.scratch in word)
        self.files = list(dict.fromkeys(named))
        # The files' names depend on the call's other targets, so the cache knows them by their numbers.
        self.marks = {path: f"\1{number}\1" for number, path in enumerate(self.files)}
        self.marks = dict(sorted(self.marks.items(), key=lambda item: -len(item[0])))
        self.marks[self.scratch] = "\1scratch\1"
        self.packed = f"{folder}/outputs"
        self.present = Present(self.env, self.packed, config)
        command = [*map(self.marked, argv), *map(self.env.get, UNOBSERVED_VARIABLES)]
        if "--gen_module_id_file" in argv:  # an older nvcc has cicc make the module's id
            command.append(self.env.get(MODULE_NUMBER))
        key = digest([config.identity, command, list(map(self.present.contents, self.files))])
        self.cache = Cache(key, self.present, config, folder)

    def marked(self, text: str) -> str:
        for path, mark in self.marks.items():
            text = text.replace(path, mark)
        return text

    def unmarked(self, text: str) -> str:
        for path, mark in self.marks.items():
            text = text.replace(mark, path)
        return text

    def restore(self, entry: Entry) -> None:
        with open(entry.file, "rb") as packed:
            for number, size, is_marked in entry.note["outputs"]:
                data = packed.read(size)
                write_file(self.files[number], self.unmarked(os.fsdecode(data)) if is_marked else data)

    def pack(self, outputs: list[str]) -> list[tuple[int, int, bool]]:
        """Returns each output's number and size, and whether it has marks. Only text may name a file."""
        index = []
        names = [os.fsencode(each) for each in (self.scratch, *map(os.path.basename, self.files))]
        write_file(self.packed, "")
        for path in outputs:
            data = read_bytes(path)
            is_marked = names[0] in data and b"\0" not in data and b"\1" not in data
            if is_marked:
                data = os.fsencode(self.marked(os.fsdecode(data)))
            if any(name in data for name in names):
                raise Uncacheable("its output names a temporary file")
            append_to(self.packed, data)
            index.append((self.files.index(path), len(data), is_marked))
        return index

    def store(self, log: Log, note: dict[str, object]) -> None:
        seen = read_log(log.path)
        outputs = [path for path in seen[WROTE] if path.startswith(self.scratch) and os.path.exists(path)]
        read = [path for path in seen[READ] if path.startswith(self.scratch) and path not in seen[WROTE]]
        if not outputs or not {*outputs, *read} <= set(self.files):
            raise Uncacheable("it uses a temporary file that no argument names")
        note = {**note, "outputs": self.pack(outputs)}
        observation = Observation([log], self.env, self.packed, self.config)
        inputs = observation.inputs()
        state = self.present.state_of(inputs)
        observation.check()
        self.cache.add(Entry(inputs, state, note, self.packed))

    def run(self) -> tuple[int, list[str]]:
        """Returns the status, what the step printed to each stream, and its records for the log."""
        if entry := self.cache.fetch():
            self.restore(entry)
            stdout, stderr, records = map(self.unmarked, entry.note["texts"])
            # The first run may have had another working folder, where that made no difference.
            records = re.sub(f"(?<=\0){FOLDER}[^\0]*\0", "", records)
            events.record(self.config, "gpu-step", hit=True, seconds=entry.note["cost"][0])
            return 0, [stdout, stderr, f"{records}{SPARED}{json.dumps([self.folder, entry.note['cost']])}\0"]
        log = Log(f"{self.folder}/observations", time.time())
        streams = (f"{self.folder}/stdout", f"{self.folder}/stderr")
        status, cost = caller.measure(self.argv, observed(self.env, log.path, self.config), *streams)
        texts = [*map(read_text, streams), read_text(log.path) if os.path.exists(log.path) else NO_LOG]
        if status == 0:
            events.record(self.config, "gpu-step", hit=False, seconds=cost.seconds)
            with contextlib.suppress(Uncacheable):  # the compile is still cached as a whole
                self.store(log, {"texts": list(map(self.marked, texts)), "cost": cost})
        return status, texts


def carry_out(argv: list[str], config: Config) -> int:
    compiles_log = caller.environment[OBSERVATIONS]
    with tempfile.TemporaryDirectory(dir=os.path.dirname(compiles_log)) as folder:
        status, (stdout, stderr, records) = Step(argv, config, folder).run()
    caller.write(caller.STDOUT, stdout)
    caller.write(caller.STDERR, stderr)
    if os.path.exists(compiles_log):
        append_to(compiles_log, os.fsencode(records))
    return 128 - status if status > 128 else status  # nvcc reports a signal, such as a kill for memory
