"""Keeps the compilers from taking the machine's last memory.

Linux first drops and reloads the pages of running programs for minutes, and only then kills one. By then
a hosted runner has lost touch with GitHub. So the wrapper ends a compiler sooner, and runs it again.
"""

from __future__ import annotations

import contextlib
import functools
import json
import os
import re
import signal

from . import caller
from .call import Call
from .config import Config
from .files import read_text, replace_file, write_file
from .processes import Descendants, send_signal
from .share import look_up
from .slots import Demand, Slot

LEVELS_FILE = "memory.json"  # has the recorded `Demand.levels` of each compile, by its name and by its source
LEARNED_FILE = "peak-of-retry"
KILLED = 128 + signal.SIGKILL
RAN_OUT = re.compile(
    r"Killed signal terminated|due to signal 9|^Killed$|virtual memory exhausted|: out of memory", re.M
)
ENDED_MESSAGE = "tebuild: the compiler was ended, since the machine had no memory left\n"
SHORT, EXHAUSTED = 400 << 20, 64 << 20


@functools.cache
def recorded_levels(state: str) -> dict[str, list[int]]:
    with contextlib.suppress(FileNotFoundError):
        return dict(json.loads(read_text(f"{state}/{LEVELS_FILE}")))
    return {}


def learned_peak(config: Config) -> int:
    path = f"{config.state}/{LEARNED_FILE}"
    return int(read_text(path)) if os.path.exists(path) else 0


def learn_peak(peak: int, config: Config) -> None:
    """Where one file ran out, those without a recorded peak probably would too."""
    replace_file(f"{config.state}/{LEARNED_FILE}", str(max(peak, learned_peak(config))))


def demand_of(call: Call, config: Config, rank: int = 0, slots: int = 1) -> Demand:
    """A file that the costs do not have is taken to need as much as the largest that they have."""
    slots = min(slots, config.jobs)
    threads = slots * config.nvcc_threads if call.is_nvcc else 1
    if not config.memory:
        return Demand(rank, slots, threads)
    recorded = recorded_levels(config.state)
    own = look_up(recorded, call) if recorded and call.compiles_one_file() else None
    levels = own or [max([learned_peak(config), *(each[-1] for each in recorded.values())])]
    demand = Demand(rank, levels=levels, shares_cores=bool(own))
    while threads > 1 and (threads - 1) * demand.usual_memory() + levels[-1] > config.memory:
        threads -= 1
    return demand._replace(slots=min(slots, threads), threads=threads)


def whole_machine(config: Config) -> Demand:
    """For a second try: before every other compile, with no other beside it, and with one thread."""
    return Demand(rank=-1, slots=config.jobs, threads=1, levels=[config.memory])


def ran_out(status: int, messages: str) -> bool:
    return status != 0 and (status == KILLED or ENDED_MESSAGE in messages or bool(RAN_OUT.search(messages)))


def must_give_way(meminfo: str, is_alone: bool) -> bool:
    """Half of the swap is there for peaks. A lone compiler may take all but the very last."""
    sizes = {name: int(size) << 10 for name, size in re.findall(r"^(\w+): +(\d+)", meminfo, re.M)}
    if is_alone:
        return sizes["MemAvailable"] + sizes["SwapFree"] < EXHAUSTED
    return sizes["MemAvailable"] < SHORT and sizes["SwapFree"] <= sizes["SwapTotal"] // 2


class Guard:
    """Watches one run of a compiler. Of several, the newest gives way, since it loses least."""

    def __init__(self, slot: Slot) -> None:
        self.slot, self.client = slot, caller.process_id()
        self.has_ended_it = False
        # If the kernel must kill, it then takes a compiler, and not the runner, the engine or the build.
        with contextlib.suppress(OSError):
            write_file(f"/proc/{self.client}/oom_score_adj", "1000")

    def check(self) -> None:
        meminfo = read_text(self.slot.config.meminfo)
        if not must_give_way(meminfo, is_alone=False):
            return
        others = self.slot.others()
        is_alone = not others and self.slot.demand.threads == 1
        if any(each.since > self.slot.claim.since for each in others) or not must_give_way(meminfo, is_alone):
            return
        for number in Descendants(self.client).read():
            self.has_ended_it = True
            send_signal(number, signal.SIGKILL)
