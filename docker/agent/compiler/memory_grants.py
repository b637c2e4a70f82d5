"""Gives a compile memory as it grows, instead of keeping its peak free for all of its time.

cicc is near its peak only at the end of its front end. So each process holds one of the levels that its file
recorded, and is paused if it outgrows that while the next is not to be had.
"""

from __future__ import annotations

import signal
from collections.abc import Callable, Iterable

from . import caller
from .caller import Cost
from .processes import Descendants, Process, send_signal
from .slots import Slot

LEVELS = 10
LEAST_SECONDS = 5  # a shorter compile gives too few samples


class Samples:
    """How much CPU time a compile's processes spent with how much memory."""

    def __init__(self) -> None:
        self.spent: list[tuple[int, float]] = []
        self.latest: dict[int, float] = {}

    def add(self, processes: dict[int, Process]) -> None:
        for number, process in processes.items():
            if (seconds := process.seconds - self.latest.get(number, 0)) > 0:
                self.spent.append((process.memory, seconds))
        self.latest = {number: process.seconds for number, process in processes.items()}

    def levels(self, peak: int) -> list[int]:
        """The memory that was enough for one tenth of the time, for two tenths, and so on."""
        total = sum(seconds for _, seconds in self.spent)
        if total < LEAST_SECONDS:
            return []
        levels: list[int] = []
        covered = 0.0
        for memory, seconds in sorted(self.spent):
            covered += seconds
            levels += [min(memory, peak)] * (int(LEVELS * covered / total) - len(levels))
        return [*levels[: LEVELS - 1], peak]


class Grants:
    def __init__(self, slot: Slot) -> None:
        self.slot = slot
        self.granted: dict[int, int] = {}
        self.paused: set[int] = set()

    def pause_only(self, numbers: Iterable[int]) -> None:
        before, self.paused = self.paused, set(numbers)
        for number in before ^ self.paused:
            send_signal(number, signal.SIGSTOP if number in self.paused else signal.SIGCONT)

    def update(self, processes: dict[int, Process]) -> None:
        """Each of nvcc's threads runs one program at a time, so the largest processes stand for them."""
        levels, threads = self.slot.demand.levels, self.slot.demand.threads
        largest = sorted(processes, key=lambda number: -processes[number].memory)[:threads]
        idle = [levels[0]] * (threads - len(largest))
        sizes = (processes[number].memory for number in largest)
        wanted = [next((level for level in levels if level >= size), levels[-1]) for size in sizes]
        held = [self.granted.get(number, levels[0]) for number in largest]
        self.granted = dict(zip(largest, self.slot.ask_for(wanted + idle, held + idle)))
        self.pause_only(number for number, level in zip(largest, wanted) if self.granted[number] < level)


def follow(run: Callable[..., tuple[int, Cost]], slot: Slot, check: Callable[[], None]) -> tuple[int, Cost]:
    """`run` takes the `watch` of `caller.measure`. Its cost gets the levels that this compile had."""
    descendants, samples, grants = Descendants(caller.process_id()), Samples(), Grants(slot)

    def watch() -> None:
        check()
        samples.add(processes := descendants.read())
        grants.update(processes)

    try:
        status, cost = run(watch=watch)
    finally:
        grants.pause_only([])
    return status, cost._replace(memory_levels=samples.levels(cost.peak_memory))
