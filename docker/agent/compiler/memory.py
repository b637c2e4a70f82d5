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
from .share import look_up
from .slots import Demand, Slot

PEAKS_FILE = "peaks.json"  # has the recorded peak of each compile, by its name and by its source
LEARNED_FILE = "peak-of-retry"
KILLED = 128 + signal.SIGKILL
RAN_OUT = re.compile(
    r"Killed signal terminated|due to signal 9|^Killed$|virtual memory exhausted|: out of memory", re.M
)
ENDED_MESSAGE = "tebuild: the compiler was ended, since the machine had no memory left\n"
SHORT, EXHAUSTED = 400 << 20, 64 << 20


@functools.cache
def recorded_peaks(state: str) -> dict[str, int]:
    with contextlib.suppress(FileNotFoundError):
        return dict(json.loads(read_text(f"{state}/{PEAKS_FILE}")))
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
    peaks = recorded_peaks(config.state)
    own = look_up(peaks, call) if peaks and call.compiles_one_file() else None
    peak = own or max([learned_peak(config), *peaks.values()])
    while threads > 1 and threads * peak > config.memory:
        threads -= 1
    return Demand(rank, min(slots, threads), threads, threads * peak)


def whole_machine(config: Config) -> Demand:
    """For a second try: before every other compile, with no other beside it, and with one thread."""
    return Demand(rank=-1, slots=config.jobs, threads=1, memory=config.memory)


def ran_out(status: int, messages: str) -> bool:
    return status != 0 and (status == KILLED or ENDED_MESSAGE in messages or bool(RAN_OUT.search(messages)))


def must_give_way(meminfo: str, is_alone: bool) -> bool:
    """Half of the swap is there for peaks. A lone compiler may take all but the very last."""
    sizes = {name: int(size) << 10 for name, size in re.findall(r"^(\w+): +(\d+)", meminfo, re.M)}
    if is_alone:
        return sizes["MemAvailable"] + sizes["SwapFree"] < EXHAUSTED
    return sizes["MemAvailable"] < SHORT and sizes["SwapFree"] <= sizes["SwapTotal"] // 2


def descendants_of(ancestor: int) -> list[int]:
    children: dict[int, list[int]] = {}
    for name in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError, IndexError):
            parent = int(read_text(f"/proc/{name}/stat").rpartition(")")[2].split()[1])
            children.setdefault(parent, []).append(int(name))
    found = children.get(ancestor, [])
    for process in found:
        found += children.get(process, [])
    return found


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
        for process in descendants_of(self.client):
            self.has_ended_it = True
            with contextlib.suppress(ProcessLookupError):
                os.kill(process, signal.SIGKILL)
