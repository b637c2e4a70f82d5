"""Follows the compiler wrapper's events during a build, and passes on to tebuild what users should see."""

from __future__ import annotations

import contextlib
import json
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, cast

from .. import history
from ..protocol import OUTPUT, as_utf8, progress, send
from ..tasks.build import Compile

POLL_SECONDS = 0.5
SECONDS_BETWEEN_WAITS = 30
MOST_NAMED_FILES = 3
MOST_REASONS = 10
LIST_FILE = OUTPUT / "compiles.json"


def name_some(files: list[str]) -> str:
    names = sorted(set(files))
    more = len(names) - MOST_NAMED_FILES
    return ", ".join(names[:MOST_NAMED_FILES]) + (f" and {more} more" if more > 0 else "")


def as_compile(event: dict[str, Any]) -> Compile:
    numbers = dict.fromkeys(
        ["started", "ended", "waited", "seconds", "peak_memory", "headers", "gpu_targets"], 0
    )
    fields = {
        "hit": False,
        "uncached": "",
        "miss": "",
        "precompiled": "",
        "reads_python": False,
        "memory_levels": [],
        **numbers,
        **event,
    }
    del fields["event"]
    return cast("Compile", fields)


def write_list(compiles: list[Compile]) -> None:
    """The list goes to tebuild as a file, since it is too long for a line of the log."""
    LIST_FILE.write_text(json.dumps(compiles))


class CompileReport:
    def __init__(self, events: Path) -> None:
        self.events = events
        self.offset = 0
        self.done = self.hits = 0
        self.gpu_steps = self.retries = 0
        self.spared: list[float] = []  # the CPU time of each GPU step that came from the cache
        self.next_wait = 0.0
        self.started = time.time()
        self.compiles: list[Compile] = []
        self.deferred: list[Compile] = []  # the compiles that a slice left to others; `size` is the source's
        self.failures: list[dict[str, Any]] = []
        self.failed_calls: list[dict[str, Any]] = []  # of links too
        # These list source files by what there is to say about them.
        self.uncached: dict[str, list[str]] = defaultdict(list)
        self.missed: dict[str, list[str]] = defaultdict(list)
        self.native_cpu: dict[str, list[str]] = defaultdict(list)
        self.gpu_targets: dict[str, list[str]] = defaultdict(list)

    def take(self, event: dict[str, Any]) -> None:
        if event["event"] == "compiled":
            self.done += 1
            self.hits += event["hit"]
            if event["uncached"]:
                self.uncached[event["uncached"]].append(event["source"])
            if event["miss"]:
                self.missed[event["miss"]].append(event["source"])
            times = {key: event[key] - self.started for key in ("started", "ended")}
            self.compiles.append(as_compile(event | times))
        elif event["event"] == "gpu-step":
            self.gpu_steps += 1
            self.spared += [event["seconds"]] if event["hit"] else []
        elif event["event"] == "out-of-memory":
            self.retries += 1
            progress(f"{event['source']} ran out of memory, and is compiled again with no other beside it")
        elif event["event"] == "deferred":
            self.deferred.append(as_compile(event))
        elif event["event"] == "failed":
            self.failures.append(event)
        elif event["event"] == "call-failed":
            self.failed_calls.append(event)
        elif event["event"] == "native-cpu":
            self.native_cpu[event["option"]] += event["sources"]
        elif event["event"] == "gpu-targets":
            self.gpu_targets[event["change"]] += event["sources"]
        elif event["event"] == "waiting" and time.monotonic() >= self.next_wait:
            self.next_wait = time.monotonic() + SECONDS_BETWEEN_WAITS
            progress(f"waiting for a job slot: {event['holders']}")

    def read(self) -> None:
        with self.events.open("rb") as file:
            file.seek(self.offset)
            lines = [line for line in file if line.endswith(b"\n")]
        self.offset += sum(map(len, lines))
        done = self.done
        for line in lines:
            self.take(as_utf8(json.loads(line)))
        if self.done != done:
            cached = sum(not each["uncached"] for each in self.compiles)
            seconds = sum(each["seconds"] for each in self.compiles)
            send("compiled", {"done": self.done, "cached": cached, "hits": self.hits, "seconds": seconds})

    def summarise(self) -> None:
        for reason, files in self.uncached.items():
            print(f"not cached, because {reason}: {name_some(files)}", flush=True)
        for reason, files in sorted(self.missed.items(), key=lambda item: -len(item[1]))[:MOST_REASONS]:
            print(f"compiled, because {reason}: {name_some(files)}", flush=True)
        if self.spared:
            print(f"{len(self.spared)} of {self.gpu_steps} runs of cicc and ptxas were cached", flush=True)

    def other_seconds(self, all_seconds: float) -> float:
        """The build's CPU time that neither the cache nor a slice can save."""
        saved = sum(each["seconds"] for each in self.compiles if not each["hit"] and not each["uncached"])
        return max(all_seconds + sum(self.spared) - saved, 0)

    def fatal_kills(self, kills: int) -> int:
        """A kill for memory that a second try made up for is not why the build failed."""
        return max(kills - self.retries, 0)

    def native_cpu_sources(self) -> dict[str, list[str]]:
        return {option: sorted(set(files)) for option, files in self.native_cpu.items()}

    def gpu_target_changes(self) -> list[str]:
        return [f"{change}: {name_some(files)}" for change, files in sorted(self.gpu_targets.items())]


@contextlib.contextmanager
def following(events: Path) -> Iterator[CompileReport]:
    report, over = CompileReport(events), threading.Event()

    def follow() -> None:
        while not over.wait(POLL_SECONDS):
            report.read()

    thread = threading.Thread(target=follow)
    thread.start()
    try:
        yield report
    finally:
        over.set()
        thread.join()
        report.read()
        # The first is the one that tebuild quotes, so it goes last.
        for call in reversed(report.failed_calls[:MOST_NAMED_FILES]):
            history.add(call["command"], call["folder"])
    report.summarise()
