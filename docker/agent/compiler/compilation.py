"""Gives the object of one file: from the cache, or else from the real compiler, which is observed."""

from __future__ import annotations

import os
import re
import shutil
import time
from functools import partial
from typing import NamedTuple

from . import gpu_steps, memory, memory_grants, precompiled, rehearsal, stand_ins, version_macros
from .cache import Cache, Entry
from .call import HEADER_SUFFIXES, Call
from .caller import Cost, measure
from .config import Config
from .files import read_text
from .inputs import Inputs, Present, digest
from .observation import OPTION, SPARED, UNOBSERVED_VARIABLES, Log, Observation, Uncacheable, observed
from .slots import Slot

# gcc would otherwise resolve the links in the path of each system header, and so meet the names of parts,
# which differ between Pythons.
PLAIN_PATHS = "-fno-canonical-system-headers"


def unobserved_variables(call: Call) -> list[str]:
    """nvcc hands its arguments to a shell, which expands the variables in them."""
    text = " ".join([*call.words(), *call.option_texts]) if call.is_nvcc else ""
    return [*UNOBSERVED_VARIABLES, *re.findall(r"\$\{?(\w+)", text)]


class Compilation(NamedTuple):
    status: int
    stdout: str
    stderr: str
    cost: Cost
    files: list[str]  # the files that were read
    started: float = 0  # a hit has no start
    uncached: str = ""  # why the object is not in the cache


class CachedCompile:
    def __init__(self, call: Call, output: str, config: Config, scratch: str) -> None:
        """`call` names no dependency file and no output, so that builds for several Pythons share objects."""
        self.call, self.output, self.config, self.scratch = call, output, config, scratch
        self.present = Present(call.env, output, config)
        self.present.macros = {f"-D{name}": value for name, value in version_macros.values_in(call).items()}
        source, words = call.sources()[0], version_macros.without_values(call).words()
        self.key = digest(
            [
                [config.identity, config.precompile, call.name, words, call.option_texts],
                [self.present.contents(source), *map(call.env.get, unobserved_variables(call))],
                # nvcc makes symbol names from the output's name and the source's path.
                [os.path.basename(output), os.path.realpath(source)] if call.is_nvcc else [],
                rehearsal.applies(call, config),
            ]
        )
        self.cache = Cache(self.key, self.present, config, scratch)
        self.logs: list[Log] = []

    def _note_origin(self, entry: Entry) -> None:
        if self.call.makes_precompiled_header():
            self.present.note_origin(digest([self.key, entry.inputs, entry.state]))

    def fetch(self) -> Compilation | None:
        """On a hit, writes the object and returns what its compile printed and cost."""
        if not (entry := self.cache.fetch()):
            return None
        shutil.move(entry.file, self.output)
        self._note_origin(entry)
        note = entry.note
        return Compilation(0, note["stdout"], note["stderr"], Cost(*note["cost"]), entry.inputs.files)

    def _run(self, slot: Slot) -> Compilation:
        call, config, scratch = self.call.copy(), self.config, self.scratch
        self.logs = [Log(f"{scratch}/observations", started := time.time())]
        call.env = observed({**call.env, "TMPDIR": scratch}, self.logs[0].path, config)
        if call.is_nvcc or call.name in config.programs:
            call.add(f"-Xcompiler={PLAIN_PATHS}" if call.is_nvcc else PLAIN_PATHS)
        try:
            prepared = rehearsal.prepare(call, config, scratch)
        except rehearsal.Rejected as rejected:
            return Compilation(rejected.status, "", rejected.messages, Cost(0, 0), [], started)
        header = precompiled.prepare(call, self.call.env, config, scratch)
        flags = precompiled.options_for(header)
        made, more = self.output, []
        if call.is_nvcc:
            # The names of nvcc's temporary files end up in the object, so they must be the same every time.
            made = f"{scratch}/objects/{os.path.basename(self.output)}"
            os.mkdir(os.path.dirname(made))
            more = [f"--threads={slot.demand.threads}", *([] if call.has("-objtemp") else ["-objtemp"])]
        stdout, stderr = f"{scratch}/stdout", f"{scratch}/stderr"
        argv = [config.program(call.name), *flags, *prepared.call.words(), *more, "-o", made]
        state = precompiled.take_turn(header, slot, config)
        has_steps = call.is_nvcc and not rehearsal.applies(call, config)
        env = prepared.call.env | (gpu_steps.variables_for(self.call, self.output) if has_steps else {})
        guard = memory.Guard(slot)
        run = partial(measure, argv, env, stdout, stderr)
        status, cost = memory_grants.follow(run, slot, guard.check) if has_steps else run(watch=guard.check)
        if status != 0 and guard.has_ended_it:
            return Compilation(status, "", memory.ENDED_MESSAGE, cost, [], started)
        cost = cost._replace(seconds=round(cost.seconds + prepared.seconds, 3), precompiled=state)
        self.logs += precompiled.logs_of(header)
        if status == 0 and made != self.output:
            rehearsal.finish(call, config, made)
            shutil.move(made, self.output)
        return Compilation(status, read_text(stdout), read_text(stderr), cost, [], started)

    def _store(self, made: Compilation, observation: Observation) -> None:
        if not os.path.isfile(self.output):
            raise Uncacheable("it made no object")
        inputs = observation.inputs()
        if self._embeds_stand_in(inputs):
            raise Uncacheable("it embeds a stand-in")
        used = version_macros.used_by(self.call, [*inputs.files, self.output], self.config, self.scratch)
        inputs.facts.extend(f"-D{name}" for name in used)
        note = {"stdout": made.stdout, "stderr": made.stderr, "cost": made.cost}
        entry = Entry(inputs, self.present.state_of(inputs), note, self.output)
        # The state is taken first, so that no change can slip between it and this check.
        observation.check()
        if os.path.normpath(self.call.sources()[0]) not in map(os.path.normpath, inputs.files):
            raise Uncacheable("the compiler was not seen to read its source")
        self._note_origin(entry)
        self.cache.add(entry)

    def _embeds_stand_in(self, inputs: Inputs) -> bool:
        others = (path for path in inputs.files if not path.endswith((*HEADER_SUFFIXES, ".gch")))
        return os.path.isdir(stand_ins.folder(self.config)) and any(map(stand_ins.name_of, others))

    def compile(self, slot: Slot) -> Compilation:
        with slot:
            made = self._run(slot)
            if made.status != 0:
                return made
            observation = Observation(self.logs, self.call.env, self.output, self.config)
            # gcc hands the options of a response file on in another such file, where they are not seen.
            given = (f"{each.name}={each.value}".removesuffix("=") for each in self.call.host_options())
            observation.seen[OPTION].update(dict.fromkeys(given))
            cost = gpu_steps.cold_cost(made.cost, observation.seen[SPARED])
            made = made._replace(files=observation.files(), cost=cost)
            try:
                self._store(made, observation)
            except Uncacheable as reason:
                return made._replace(uncached=str(reason))
        return made
