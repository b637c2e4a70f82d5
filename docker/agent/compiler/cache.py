"""The compiler cache.

What a compile reads is known only after it ran, so the key of its command leads to lists of inputs. A list
and the state of its inputs now make the key of an entry, which therefore covers all that it was made from.

Remote storage cannot be searched for a command's lists. There the command's key holds one list, and where
that list's key has no result, it holds the next list.
"""

from __future__ import annotations

import contextlib
import os
from typing import Any, NamedTuple

from .ccache import Ccache
from .config import Config
from .input_lists import InputLists, KeyedInputs, StoredList, shortened
from .inputs import Inputs, Present, State, digest
from .observation import Uncacheable


class Entry(NamedTuple):
    inputs: Inputs
    state: State
    note: dict[str, Any]
    file: str


def next_key(listed: KeyedInputs, state: State) -> str:
    return digest([listed, state])


def first_change(stored: StoredList, state: State) -> str:
    then, now = stored.state, shortened(state)
    for name in then | now:
        if then.get(name) != now.get(name):
            verb = "appeared" if name not in then else "changed" if name in now else "is gone"
            return f"{os.path.normpath(name)} {verb}"
    return "the cache dropped its object"


class Cache:
    """The entries of one command."""

    def __init__(self, command_key: str, present: Present, config: Config, scratch: str) -> None:
        self.command_key, self.present = command_key, present
        self.no_cache = config.no_cache
        self.miss = ""  # why `fetch` found nothing
        self.ccache = Ccache(config, scratch)
        self.lists = InputLists(config, command_key)

    def _walk(self) -> tuple[str, KeyedInputs | None, State, dict[str, Any] | None]:
        """Follows the remote lists. Returns the last key, the list and state that led there, and its note."""
        key, listed = self.command_key, None
        state: State = {}
        while self.ccache.is_remote and not self.no_cache and (note := self.ccache.get(key)):
            if "inputs" not in note:
                return key, listed, state, note
            listed = KeyedInputs(key, Inputs(*note["inputs"]))
            key = next_key(listed, state := self.present.state_of(listed.inputs))
        return key, listed, state, None

    def fetch(self) -> Entry | None:
        if self.no_cache:
            self.miss = "--no-cache was given"
            return None
        for stored in self.lists.newest():
            state = self.present.state_of(stored.listed.inputs)
            if (note := self.ccache.get(next_key(stored.listed, state))) and "inputs" not in note:
                with contextlib.suppress(OSError):
                    os.utime(stored.path)
                return Entry(stored.listed.inputs, state, note, self.ccache.file)
            self.miss = self.miss or first_change(stored, state)
        _, listed, state, note = self._walk()
        if listed and note:
            self.lists.write(listed, state)
            return Entry(listed.inputs, state, note, self.ccache.file)
        new = "its source, command, variables or toolchain are new"
        self.miss = self.miss or ("an input changed" if listed else new)
        return None

    def add(self, entry: Entry) -> None:
        # Another build may have added to the remote lists since this one missed.
        key, listed, _, note = self._walk()
        if note:
            return
        stored = True
        if not listed or listed.inputs != entry.inputs:
            stored = not self.ccache.is_remote or self.ccache.put(key, {"inputs": entry.inputs})
            listed = KeyedInputs(key, entry.inputs)
        if not stored or not self.ccache.put(next_key(listed, entry.state), entry.note, entry.file):
            raise Uncacheable("ccache failed")
        self.lists.write(listed, entry.state)
