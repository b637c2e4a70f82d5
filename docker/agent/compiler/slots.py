"""Job slots: locked files in the cache, so that all builds that share the cache share the machine.

A slot's file names its holder. A free slot goes to the waiting run that holds the fewest, and among
those to the one that has waited longest.
"""

from __future__ import annotations

import contextlib
import json
import os
import time
from collections import Counter
from collections.abc import Sequence
from typing import IO, NamedTuple

from . import events
from .cache_owner import as_cache_owner
from .config import Config
from .files import read_text, write_file
from .locks import is_locked, lock, try_lock

POLL_SECONDS = 0.05
# A waiter renews its claim at every poll. An older one is from a build that was killed or paused.
CLAIM_SECONDS = 3
LONG_WAIT_SECONDS = 3


class Claim(NamedTuple):
    run: str
    label: str
    jobs: int
    machine_jobs: int
    since: float
    slots: int = 1  # how many of the jobs it counts as
    memory: int = 0  # on average, for all its threads
    machine_memory: int = 0  # 0 for no limit
    shares_cores: bool = False
    peak: int = 0  # of one thread
    granted: Sequence[int] = ()  # the memory that each thread may use now


class Demand(NamedTuple):
    """What one compile asks for."""

    rank: int = 0  # within a build, the lowest goes first
    slots: int = 1
    threads: int = 1  # of nvcc
    levels: Sequence[int] = (0,)  # of one thread's memory, each for an equal time; the last is the peak
    shares_cores: bool = False  # it starts once a single slot is free

    def usual_memory(self) -> int:
        return sum(self.levels) // len(self.levels)


def read_claim(path: str) -> Claim:
    try:
        return Claim(*json.loads(read_text(path)))
    except (ValueError, TypeError):
        return Claim("", "another build", 1, 1, 0)  # another version of tebuild wrote the file


def holders(folder: str) -> list[Claim]:
    slots = [f"{folder}/{name}" for name in os.listdir(folder) if name.isdigit()]
    return [read_claim(slot) for slot in slots if is_locked(slot)]


def waiters(folder: str) -> list[Claim]:
    claims = []
    for entry in os.scandir(folder):
        if not entry.name.startswith("waiting-"):
            continue
        if abs(time.time() - entry.stat().st_mtime) < CLAIM_SECONDS:
            claims.append(read_claim(entry.path))
        else:
            os.unlink(entry.path)
    return claims


def can_all_peak_in_turn(claims: list[Claim], room: int) -> bool:
    """The banker's algorithm: each thread can reach its peak, once those nearer to theirs have ended."""
    threads = sorted((claim.peak - granted, granted) for claim in claims for granted in claim.granted)
    free = room - sum(granted for _, granted in threads)
    for missing, granted in threads:
        if missing > free:
            return False
        free += granted
    return True


def with_more_memory(claim: Claim, thread: int, wanted: int, others: list[Claim]) -> Claim:
    """The thread that is nearest to its peak never waits, so even a file that is too large gets its try."""
    grown = claim._replace(granted=[*claim.granted[:thread], wanted, *claim.granted[thread + 1 :]])
    least_missing = min(each.peak - granted for each in [claim, *others] for granted in each.granted)
    is_nearest = claim.peak - claim.granted[thread] == least_missing
    return grown if is_nearest or can_all_peak_in_turn([grown, *others], claim.machine_memory) else claim


def next_in_line(waiting: list[Claim], holding: list[Claim]) -> Claim | None:
    held = Counter(claim.run for claim in holding for _ in range(claim.slots))
    free = max(claim.machine_jobs for claim in waiting + holding) - sum(held.values())
    memory = sum(claim.memory for claim in holding)

    def fits(claim: Claim) -> bool:
        if (1 if claim.shares_cores else claim.slots) > min(free, claim.jobs - held[claim.run]):
            return False
        if not holding or not (room := claim.machine_memory):
            return True
        return memory + claim.memory <= room and can_all_peak_in_turn([claim, *holding], room)

    # The builds of one run go in order, or one that may use fewer jobs would never get its turn.
    oldest = {claim.run: claim for claim in sorted(waiting, key=lambda claim: -claim.since)}
    return min(filter(fits, oldest.values()), key=lambda claim: (held[claim.run], claim.since), default=None)


def take_free_slot(folder: str, claim: Claim) -> IO[str]:
    number = 0
    while not (slot := try_lock(f"{folder}/{number}")):
        number += 1
    write_file(f"{folder}/{number}", json.dumps(claim))
    return slot


def describe(holding: list[Claim], own: Claim) -> str:
    def name(claim: Claim) -> str:
        if claim.run != own.run:
            return f"{claim.label} of another run" if claim.run else claim.label
        return "this build" if claim.label == own.label else claim.label

    return ", ".join(f"{who} has {count}" for who, count in sorted(Counter(map(name, holding)).items()))


def waiter_ahead(queue: str, rank: int) -> str:
    """The lock of the nearest compile of this build that comes before `rank`, if one is waiting."""
    for other in sorted(map(int, os.listdir(queue)), reverse=True):
        if other < rank and is_locked(f"{queue}/{other}"):
            return f"{queue}/{other}"
    return ""


def wait_for_slot(config: Config, demand: Demand) -> tuple[IO[str], Claim]:
    folder, rank = config.slots, demand.rank
    queue = f"{config.state}/waiting-for-a-slot"
    # However many compilers a build starts, only one of them polls.
    with lock(f"{queue}/{rank}"):
        machine_jobs = max(config.machine_jobs, config.jobs)
        claim = Claim(
            *(config.run, config.label, config.jobs, machine_jobs, time.time(), demand.slots),
            memory=demand.threads * demand.usual_memory(),
            machine_memory=config.memory,
            shares_cores=demand.shares_cores,
            peak=demand.levels[-1],
            granted=[demand.levels[0]] * demand.threads,
        )
        own_file = f"{folder}/waiting-{os.urandom(8).hex()}"
        report_at = claim.since + LONG_WAIT_SECONDS
        while True:
            if ahead := waiter_ahead(queue, rank):
                with as_cache_owner(config), lock(f"{folder}/turn"), contextlib.suppress(FileNotFoundError):
                    os.unlink(own_file)
                lock(ahead).close()
                continue
            with as_cache_owner(config), lock(f"{folder}/turn"):
                write_file(own_file, json.dumps(claim))
                holding = holders(folder)
                if next_in_line([claim, *waiters(folder)], holding) == claim:
                    with contextlib.suppress(FileNotFoundError):
                        os.unlink(own_file)
                    return take_free_slot(folder, claim), claim
            others = any((each.run, each.label) != (claim.run, claim.label) for each in holding)
            if others and time.time() >= report_at:
                events.record(config, "waiting", holders=describe(holding, claim))
                report_at = time.time() + LONG_WAIT_SECONDS
            time.sleep(POLL_SECONDS)


class Slot:
    """A compile holds its job slot inside the `with` block."""

    def __init__(self, config: Config, demand: Demand) -> None:
        self.config, self.demand, self.rank = config, demand, demand.rank

    def __enter__(self) -> Slot:
        self.file, self.claim = wait_for_slot(self.config, self.demand)
        return self

    def __exit__(self, *_: object) -> None:
        self.file.close()

    def others(self) -> list[Claim]:
        """The claims of the other compiles that are running."""
        with as_cache_owner(self.config), lock(f"{self.config.slots}/turn"):
            return [claim for claim in holders(self.config.slots) if claim != self.claim]

    def ask_for(self, wanted: list[int], held: list[int]) -> list[int]:
        """Returns each thread's memory: what it wants, or else what it holds."""
        if wanted == self.claim.granted:
            return wanted
        with as_cache_owner(self.config), lock(f"{self.config.slots}/turn"):
            others = [claim for claim in holders(self.config.slots) if claim != self.claim]
            self.claim = self.claim._replace(granted=list(map(min, wanted, held)))
            for thread, level in enumerate(wanted):
                self.claim = with_more_memory(self.claim, thread, level, others)
            write_file(self.file.name, json.dumps(self.claim))
        return list(self.claim.granted)

    def give_way(self, until_unlocked: str = "") -> None:
        """Lets other compiles run, and returns with a slot again."""
        self.file.close()
        if until_unlocked:
            lock(until_unlocked).close()
        self.file, self.claim = wait_for_slot(self.config, self.demand)
