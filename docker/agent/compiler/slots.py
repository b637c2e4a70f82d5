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


def next_in_line(waiting: list[Claim], holding: list[Claim]) -> Claim | None:
    held = Counter(claim.run for claim in holding)
    capacity = max(claim.machine_jobs for claim in waiting + holding)
    # The builds of one run go in order, or one that may use fewer jobs would never get its turn.
    oldest = {claim.run: claim for claim in sorted(waiting, key=lambda claim: -claim.since)}
    entitled = [each for each in oldest.values() if held[each.run] < each.jobs and len(holding) < capacity]
    return min(entitled, key=lambda claim: (held[claim.run], claim.since), default=None)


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


def wait_for_slot(config: Config, rank: int) -> IO[str]:
    """Within a build, the lowest rank goes first."""
    folder = config.slots
    queue = f"{config.state}/waiting-for-a-slot"
    # However many compilers a build starts, only one of them polls.
    with lock(f"{queue}/{rank}"):
        machine_jobs = max(config.machine_jobs, config.jobs)
        claim = Claim(config.run, config.label, config.jobs, machine_jobs, time.time())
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
                    return take_free_slot(folder, claim)
            others = any((each.run, each.label) != (claim.run, claim.label) for each in holding)
            if others and time.time() >= report_at:
                events.record(config, "waiting", holders=describe(holding, claim))
                report_at = time.time() + LONG_WAIT_SECONDS
            time.sleep(POLL_SECONDS)


class Slot:
    """A compile holds its job slot inside the `with` block."""

    def __init__(self, config: Config, rank: int = 0) -> None:
        self.config, self.rank = config, rank

    def __enter__(self) -> Slot:
        self.file = wait_for_slot(self.config, self.rank)
        return self

    def __exit__(self, *_: object) -> None:
        self.file.close()

    def give_way(self, until_unlocked: str = "") -> None:
        """Lets other compiles run, and returns with a slot again."""
        self.file.close()
        if until_unlocked:
            lock(until_unlocked).close()
        self.file = wait_for_slot(self.config, self.rank)
