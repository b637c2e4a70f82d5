"""Tells from the log of links which link made a binary, and so which files it was linked with."""

from __future__ import annotations

import functools
import hashlib
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, TypeVar

from ..linker.elf import Elf, read_elf
from ..linker.log import LinkLog
from ..linker.search import find_library, folders_of
from ..protocol import Failure

T = TypeVar("T")
# Libraries may need each other, so a signature looks only this many steps down.
SIGNATURE_DEPTH = 32


@dataclass(eq=False)
class Library:
    """A binary of the build container or of the wheel."""

    path: str  # where it was; `elf` may be that of a copy
    elf: Elf
    is_own: bool = False
    opened_by: int | None = None  # the number of a link
    opened_as: str = ""


def best_of(items: Iterable[T], *scores: Callable[[T], Any]) -> list[T]:
    """Keeps the items with the highest first score, of those the ones with the highest second, and so on."""
    best = list(items)
    for score in scores:
        if len(best) > 1:
            highest = max(map(score, best))
            best = [each for each in best if score(each) == highest]
    return best


def common_ending(one: str, other: str) -> int:
    """The number of names with which both paths end."""
    return len(os.path.commonprefix([one.split("/")[::-1], other.split("/")[::-1]]))


class Origins:
    def __init__(
        self, log: LinkLog, is_left_out: Callable[[str], bool], folders: Callable[[], list[str]]
    ) -> None:
        """`folders` gives the places where libraries are sought last."""
        self.log = log
        self.links = log.read()
        self.is_left_out = is_left_out
        self.usual_folders = functools.cache(folders)
        self.read = functools.cache(read_elf)
        self.on_disk = functools.cache(self._on_disk)
        self.opened = functools.cache(self._opened)
        self.need = functools.cache(self._need)
        self.signature = functools.cache(self._signature)
        self.makers: dict[Library, int | None] = {}

    def _on_disk(self, path: str) -> Library | None:
        elf = self.read(os.path.realpath(path))
        return Library(os.path.realpath(path), elf, self.log.is_own(path), opened_as=path) if elf else None

    def _opened(self, number: int, path: str) -> Library | None:
        file = self.links[number]["files"][path]
        if not file["kept"]:
            return self.on_disk(path)
        elf = self.read(file["kept"])
        return Library(file["real"], elf, True, number, path) if elf else None

    def links_with_code_of(self, elf: Elf, before: int | None = None) -> list[int]:
        return [
            number
            for number, link in enumerate(self.links[:before])
            if link["outline"] == elf.outline and link["fingerprint"] == elf.fingerprint
        ]

    def needs_of_link(self, number: int) -> dict[str, Library]:
        needs = self.links[number]["needs"]
        return {name: library for name, path in needs.items() if (library := self.opened(number, path))}

    def maker(self, library: Library, fits: Callable[[int], int] = lambda _: 0) -> int | None:
        """The link that made it, or None for a prebuilt one. `fits` helps to choose among equal outputs."""
        if library in self.makers:
            return self.makers[library]
        links, elf = self.links, library.elf
        numbers = best_of(
            self.links_with_code_of(elf, library.opened_by) if library.is_own else [],
            lambda each: links[each]["build_id"] == elf.build_id,
            lambda each: each if links[each]["output"] == library.path else -1,
            lambda each: links[each]["rpath"] == elf.rpath,
            fits,
            lambda each: common_ending(links[each]["output"], library.path),
        )
        if len(numbers) > 1:
            self.refuse_if_different(library, numbers)
        return self.makers.setdefault(library, numbers[-1] if numbers else None)

    def refuse_if_different(self, library: Library, numbers: list[int]) -> None:
        first = self.needs_of_link(numbers[0])
        for number in numbers[1:]:
            for name, other in self.needs_of_link(number).items():
                if name not in first or self.is_left_out(name) or self.are_alike(first[name], other):
                    continue
                one, two = (self.links[each]["output"] for each in (numbers[0], number))
                raise Failure(
                    f"{library.path} may be {one}, linked with {first[name].path}, or {two}, linked with "
                    f"{other.path}: both have the same code",
                    "link each under its name in the wheel, or give the two libraries different sonames",
                )

    def seen_need(self, library: Library, name: str) -> Library | None:
        """The file that the library's own link opened for this soname."""
        number = self.maker(library)
        return None if number is None else self.needs_of_link(number).get(name)

    def linked_below(self, library: Library) -> list[Library]:
        """The files that its link opened, those that their links opened, and so on."""
        found = [library]
        for each in found:
            needs = (self.seen_need(each, name) for name in each.elf.needed)
            found += [need for need in needs if need and need not in found]
        return found[1:]

    def need_when_opened(self, library: Library, name: str) -> Library | None:
        """The file that a prebuilt library would have got, at the link that opened it."""
        if library.opened_by is None:
            return None
        path = self.links[library.opened_by]["files"][library.opened_as]["needs"].get(name)
        return self.opened(library.opened_by, path) if path else None

    def _need(self, library: Library, name: str) -> Library | None:
        if seen := self.seen_need(library, name):
            return seen
        found = self.need_when_opened(library, name)
        if found and found.is_own:
            return found
        machine = library.elf.machine
        found = found or self.search(
            name, machine, folders_of(library.elf, library.opened_as or library.path)
        )
        return found if found and found.is_own else self.from_the_container(name, machine, found, library)

    def search(self, name: str, machine: int, folders: list[str]) -> Library | None:
        path = find_library(name, machine, folders)
        return self.on_disk(path) if path else None

    def from_the_container(
        self, name: str, machine: int, found: Library | None = None, user: Library | None = None
    ) -> Library | None:
        """A process loads a soname once, so a prebuilt library gets the one that is linked beside it."""

        def only_one_in(links: Iterable[Any]) -> Library | None:
            files = (link["files"][link["needs"][name]] for link in links if name in link["needs"])
            linked = {file["real"] for file in files if not file["kept"]}
            return self.on_disk(linked.pop()) if len(linked) == 1 else None

        with_user = (
            link
            for link in self.links
            if user and any(file["real"] == user.path for file in link["files"].values())
        )
        return (
            only_one_in(with_user)
            or found
            or only_one_in(self.links)
            or self.search(name, machine, self.usual_folders())
        )

    def opened_twin(self, member: Library) -> Library | None:
        """A file with this code that some link opened, which tells where a prebuilt member came from."""
        opened = (
            self.opened(number, path) for number, link in enumerate(self.links) for path in link["files"]
        )
        twins = best_of(
            (each for each in opened if each and each.elf.has_code_of(member.elf)),
            lambda each: each.elf.build_id == member.elf.build_id,
            lambda each: each.elf.rpath == member.elf.rpath,
            lambda each: common_ending(each.path, member.path),
        )
        return twins[0] if twins else None

    def _signature(self, library: Library, depth: int = SIGNATURE_DEPTH) -> str:
        """A hash of the library's code, and of that of the libraries which would be bundled with it."""
        parts = [library.elf.fingerprint]
        for name in library.elf.needed if depth else []:
            need = None if self.is_left_out(name) else self.need(library, name)
            parts.append(self.signature(need, depth - 1) if need else os.path.basename(name))
        return hashlib.sha256(repr(parts).encode()).hexdigest()

    def are_alike(self, one: Library, other: Library) -> bool:
        return one is other or (
            one.elf.has_code_of(other.elf) and self.signature(one) == self.signature(other)
        )

    def archives_in(self, elf: Elf) -> set[str]:
        return {path for number in self.links_with_code_of(elf) for path in self.links[number]["archives"]}
