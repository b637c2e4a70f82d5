"""Decides which file a binary gets for each library that it needs: the one that it was linked with."""

from __future__ import annotations

import os
from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import Path
from posixpath import basename, dirname

from ..linker.search import ORIGIN, expand, find_library
from ..protocol import Failure
from ..tasks.repair import LibraryPolicy
from .layout import Binary, Layout, Target
from .origins import Library, Origins, best_of, common_ending

EXCLUDE = "`bundle: {exclude: [SONAME]}`"


def matches(patterns: Iterable[str], name: str) -> bool:
    return any(fnmatchcase(basename(name), pattern) for pattern in patterns)


def folder_for(folders: dict[str, str], name: str) -> str:
    return next((folder for pattern, folder in folders.items() if matches([pattern], name)), "")


def is_usually_left_out(policy: LibraryPolicy, name: str) -> bool:
    return matches([*policy["exclude"], *policy["system"], *policy["from_framework"]], name)


class Chooser:
    def __init__(
        self, layout: Layout, origins: Origins, policy: LibraryPolicy, stem: str, bundle: bool
    ) -> None:
        """`stem` is NAME-VERSION, as the wheel's `.dist-info` folder has it."""
        self.layout = layout
        self.origins = origins
        self.policy = policy
        self.stem = stem
        self.bundle = bundle
        self.members = list(layout.binaries.values())
        self.waiting = list(self.members)

    def choose_all(self) -> None:
        """Fills in the targets of every binary, and adds the copies to the layout."""
        for member in self.members:
            self.find_maker(member)
        for binary in self.waiting:
            binary.targets = {name: self.choose(binary, name) for name in binary.needed}

    def find_maker(self, member: Binary) -> None:
        def libraries_reached(number: int) -> int:
            linked = self.origins.needs_of_link(number)
            reached = {name: self.layout.binaries.get(self.as_built(member, name)) for name in linked}
            return sum(each.elf.has_code_of(linked[name].elf) for name, each in reached.items() if each)

        self.origins.maker(member.library, libraries_reached)

    def as_built(self, binary: Binary, name: str) -> str:
        """The installed file that the binary would get without a repair, or ""."""
        return "" if binary.is_copy else self.layout.reached(binary, binary.elf.rpath, name)

    def choose(self, binary: Binary, name: str) -> Target:
        as_built = self.as_built(binary, name)
        if binary.is_copy:
            linked = self.origins.need(binary.library, name)
        else:
            linked = self.origins.seen_need(binary.library, name)
            if not linked and as_built:
                return Target(as_built)
            linked = linked or self.need_of_prebuilt(binary, name)
        if linked and (path := self.installed_as(linked, name, as_built)):
            return Target(path)
        if not linked and any(basename(each.installed) == name for each in self.members):
            return Target(self.only_one_named(binary, name))
        if self.is_left_out(name, linked):
            return self.left_out(binary, name, linked, as_built)
        if not linked:
            path = self.only_one_named(binary, name)
            return Target(path or (self.copy_of(None, binary, name) if self.bundle else ""))
        return Target(
            self.build_in_needed_wheel(binary, name, linked) or self.not_shipped(binary, name, linked)
        )

    def build_in_needed_wheel(self, binary: Binary, name: str, linked: Library) -> str:
        """An extension's build often makes the core's library again, only to link with it."""
        if self.origins.maker(linked) is None:
            return ""
        paths = [path for path in self.layout.of_needed_wheels if basename(path) == basename(name)]
        return self.the_one(best_of(paths, lambda path: common_ending(path, linked.path)), binary, name)

    def not_shipped(self, binary: Binary, name: str, linked: Library) -> str:
        """The target for a linked file that no wheel has."""
        as_built = self.as_built(binary, name)
        is_asked_for = self.names_folder_of(binary, linked, as_built)
        if not self.bundle:
            if is_asked_for and (as_built or linked.is_own):
                raise Failure(
                    f"{binary.member} was linked with {linked.path}, which is not in the wheel",
                    "set `bundle: true`, or put that library into the wheel",
                )
            return as_built
        if as_built and not is_asked_for:
            raise Failure(
                f"{binary.member} was linked with {linked.path}, but its RPATH leads to another library, "
                f"{self.layout.describe(as_built)}",
                f"link it with the library that it is to use; to keep its RPATH's, name {name} in {EXCLUDE}",
            )
        return self.copy_of(linked, binary, name)

    def names_folder_of(self, binary: Binary, linked: Library, as_built: str) -> bool:
        """Whether the binary asks for the linked file at run time too, which it would not for a stub."""
        maker = self.origins.maker(binary.library)
        output = binary.installed if maker is None else self.origins.links[maker]["output"]
        others = [each for each in binary.elf.rpath if self.layout.expand(each, binary) != dirname(as_built)]
        folders = {dirname(linked.path), dirname(os.path.normpath(linked.opened_as))}
        return any(expand(entry, output) in folders for entry in others)

    def installed_as(self, linked: Library, name: str, as_built: str) -> str:
        """Where the linked file is installed, by this wheel or by another package, or ""."""
        maker = self.origins.maker(linked)
        members = [each for each in self.members if self.is_same(each, linked, name)]
        members = best_of(
            members or [each for each in self.members if self.replaces(each, linked)],
            lambda each: each.installed == as_built,
            lambda each: basename(each.installed) == basename(name),
            lambda each: self.origins.maker(each.library) == maker,
            lambda each: common_ending(each.installed, linked.path),
        )
        if members:
            return members[0].installed
        # The framework's library is taken from there, even if a core has a copy to fall back on.
        if self.framework_folder(name, linked):
            return ""
        paths = [
            *([] if folder_for(self.policy["from_pip"], name) else [as_built]),
            *self.layout.of_needed_wheels,
        ]
        others = [path for path in paths if self.is_copy_in_build(path, linked, name)]
        return max(others, key=lambda path: common_ending(path, linked.path), default="")

    def is_copy_in_build(self, path: str, linked: Library, name: str) -> bool:
        file = None if path in self.layout.binaries else self.layout.in_build(path)
        other = self.origins.on_disk(str(file)) if file else None
        if not other or basename(name) not in (basename(path), other.elf.soname):
            return False
        return other.path == linked.path or other.elf.has_code_of(linked.elf)

    def is_same(self, member: Binary, linked: Library, name: str) -> bool:
        has_its_name = basename(member.installed) in (basename(name), basename(linked.path))
        if not has_its_name and member.elf.soname != linked.elf.soname:
            return False
        if not member.elf.has_code_of(linked.elf):
            return False
        makers = self.origins.maker(member.library), self.origins.maker(linked)
        if not has_its_name and not member.elf.soname:
            return makers[0] == makers[1]
        return None in makers or self.origins.are_alike(member.library, linked)

    def replaces(self, member: Binary, linked: Library) -> bool:
        """Of two libraries that need each other, one is linked twice: first without the other."""
        maker = self.origins.maker(member.library)
        if maker is None or self.origins.links[maker]["output"] != linked.path:
            return False
        return any(each.path == linked.path for each in self.origins.linked_below(member.library))

    def framework_folder(self, name: str, linked: Library | None) -> str:
        """A library may be named like the framework's, and not be one of them."""
        folder = folder_for(self.policy["from_framework"], name)
        if not folder or not linked:
            return folder
        file = self.layout.in_build(f"{folder}/{basename(name)}")
        if file and linked.is_own and (theirs := self.origins.on_disk(str(file))):
            exports = linked.elf.exports
            return "" if exports and exports.isdisjoint(theirs.elf.exports) else folder
        return folder if file or basename(name) in self.policy["from_framework"] else ""

    def is_left_out(self, name: str, linked: Library | None) -> bool:
        is_the_systems = matches(self.policy["system"], name) and not (linked and linked.is_own)
        return (
            is_the_systems
            or matches(self.policy["exclude"], name)
            or bool(self.framework_folder(name, linked))
        )

    def left_out(self, binary: Binary, name: str, linked: Library | None, as_built: str) -> Target:
        if self.layout.is_in_a_wheel(as_built):
            return Target(as_built)
        if folder := self.framework_folder(name, linked):
            if (
                self.bundle
                and self.policy["framework_is_optional"]
                and not matches(self.policy["exclude"], name)
            ):
                # Under its own name, the copy and the framework's are one library to the loader.
                linked = linked or self.origins.from_the_container(name, binary.elf.machine)
                return Target(self.copy_of(linked, binary, name, keeps_name=True), folder)
            return Target(package_folder=folder)
        if matches(self.policy["system"], name):
            return Target()
        if folder := folder_for(self.policy["from_pip"], name):
            return Target(package_folder=folder)
        return Target(as_built or self.only_one_named(binary, name))

    def named(self, name: str) -> list[str]:
        own = [each for each in self.members if basename(name) in (basename(each.installed), each.elf.soname)]
        own = best_of(own, lambda each: basename(each.installed) == basename(name))
        paths = [each.installed for each in own if each is own[0] or not each.elf.has_code_of(own[0].elf)]
        return paths or [path for path in self.layout.of_needed_wheels if basename(path) == basename(name)]

    def only_one_named(self, binary: Binary, name: str) -> str:
        """For a binary whose link does not tell. One that it inherits from a user's RPATH comes first."""
        paths = self.named(name)
        if len(paths) > 1:
            own_names = {basename(binary.installed), binary.elf.soname}
            users = [
                each for each in self.members if own_names & set(each.needed) and not each.elf.has_runpath
            ]
            paths = sorted({self.as_built(each, name) for each in users} - {""}) or paths
        return self.the_one(paths, binary, name)

    def the_one(self, paths: list[str], binary: Binary, name: str) -> str:
        if len(paths) > 1:
            raise Failure(
                f"{binary.member} needs {name}, and nothing says whether that is "
                + " or ".join(sorted(map(self.layout.describe, paths))),
                "give it an RPATH that starts with $ORIGIN and leads to the right one",
            )
        return paths[0] if paths else ""

    def need_of_prebuilt(self, member: Binary, name: str) -> Library | None:
        """Returns None where the wheel itself, or another package, is to be asked by name."""
        machine = member.elf.machine
        absolute = [entry for entry in member.elf.rpath if entry.startswith("/")]
        if found := self.origins.search(name, machine, ["/"] if name.startswith("/") else absolute):
            return found
        twin = self.origins.opened_twin(member.library)
        found = self.origins.need(twin, name) if twin else None
        if found and found.is_own:
            return found
        if is_usually_left_out(self.policy, name) or self.named(name) or not self.bundle:
            return None
        return found or self.only_one_in_container(member, name)

    def only_one_in_container(self, member: Binary, name: str) -> Library | None:
        folders = [
            folder for folder, _, files in os.walk(self.origins.log.project) if basename(name) in files
        ]
        candidates = [
            self.origins.search(basename(name), member.elf.machine, [each]) for each in sorted(folders)
        ]
        candidates.append(self.origins.from_the_container(name, member.elf.machine))
        distinct = list({each.elf.fingerprint: each for each in candidates if each}.values())
        if len(distinct) > 1:
            raise Failure(
                f"{member.member} needs {name}, and was not linked in this build, so nothing says whether "
                "that is " + " or ".join(each.path for each in distinct),
                "put the right one into the wheel, or name its folder in the binary's RPATH",
            )
        return distinct[0] if distinct else None

    def stands_alone(self, library: Library) -> bool:
        """Whether it needs nothing in site-packages, so that a script can have it without being moved."""
        below = [library]
        for each in below:
            for name in each.elf.needed:
                if self.named(name) or folder_for(
                    self.policy["from_pip"] | self.policy["from_framework"], name
                ):
                    return False
                need = None if is_usually_left_out(self.policy, name) else self.origins.need(each, name)
                below += [need] if need and need not in below else []
        return True

    def copy_of(self, library: Library | None, user: Binary, name: str, keeps_name: bool = False) -> str:
        """Returns the installed path of the library's copy, whose name tells it from every other library."""
        if not library:
            raise Failure(
                f"{user.library.path} needs {name}, which `bundle` cannot find",
                f"add its package to `libraries`, or leave it out with {EXCLUDE}",
            )
        stem, dot, suffix = basename(library.path).partition(".")
        file = basename(name) if keeps_name else f"{stem}-{self.origins.signature(library)[:8]}{dot}{suffix}"
        member = f"{self.stem.partition('-')[0]}.libs/{file}"
        installed = self.layout.site + member
        if not self.layout.can_reach(user, installed) and (not user.is_script or self.stands_alone(library)):
            installed = f"{dirname(self.layout.python_folder)}/{member}"
            member = f"{self.stem}.data/data/lib/{member}"
        if installed not in self.layout.binaries:
            needless = [each for each in library.elf.needed if matches(self.policy["needless"], each)]
            self.layout.binaries[installed] = Binary(member, installed, library, needless, is_copy=True)
            self.waiting.append(self.layout.binaries[installed])
        return installed

    def lasting_entries(self, binary: Binary) -> list[str]:
        """The RPATH entries that stay: those from $ORIGIN, and those to an image's own libraries."""
        left = [name for name, target in binary.targets.items() if not any(target)]
        left = [name for name in left if not matches(self.policy["system"], name)]

        def serves_the_image(entry: str) -> bool:
            log = self.origins.log
            files = (find_library(name, binary.elf.machine, [entry]) for name in left)
            return any(
                file and not log.is_own(file) and not Path(file).resolve().is_relative_to(log.root)
                for file in files
            )

        return [
            entry
            for entry in binary.elf.rpath
            if (
                serves_the_image(entry)
                if entry.startswith("/")
                else ORIGIN.match(entry) and not binary.is_copy
            )
        ]
