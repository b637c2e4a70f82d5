"""Installed Python packages: who owns each file, and what each package requires."""

from __future__ import annotations

import csv
import importlib
import os
import re
import sys
from dataclasses import dataclass
from email.parser import HeaderParser
from pathlib import Path

from . import wheel_code

LIBRARY = re.compile(r"\.so(\.[\w.]+)?$")


def normalized(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name.lower())


def distribution_of(entry: Path) -> str:
    return normalized(entry.name.split("-")[0]) if entry.suffix == ".dist-info" else ""


@dataclass
class Distribution:
    """A .dist-info folder, or a link to one."""

    folder: Path

    @property
    def name(self) -> str:
        return distribution_of(self.folder)

    @property
    def version(self) -> str:
        return self.folder.stem.partition("-")[2]

    def files(self) -> list[str]:
        """Relative to the folder that it is installed in."""
        record = self.folder / "RECORD"
        if not record.is_file():
            return []
        with record.open(newline="", encoding="utf-8", errors="replace") as lines:
            return [row[0] for row in csv.reader(lines) if row]

    def requirements(self) -> list[str]:
        metadata = self.folder / "METADATA"
        text = metadata.read_text("utf-8", "replace").partition("\n\n")[0] if metadata.is_file() else ""
        return HeaderParser().parsestr(text).get_all("Requires-Dist", [])


def installed_in(folder: Path) -> dict[str, Distribution]:
    found = map(Distribution, sorted(folder.glob("*.dist-info")))
    return {each.name: each for each in found}


def providers_in(folder: Path) -> dict[str, list[str]]:
    """For each top-level module of a site-packages, the packages that installed some of it."""
    providers: dict[str, list[str]] = {}
    for name, distribution in installed_in(folder).items():
        tops = {
            file.split("/")[0].partition(".")[0]
            for file in distribution.files()
            if file.endswith((".py", ".so"))
        }
        for top in filter(str.isidentifier, tops):
            providers.setdefault(top, []).append(name)
    return providers


def copies_in(folder: Path, wheels: list[Path]) -> set[str]:
    """The entries of a site-packages that belong to another copy of one of these wheels."""
    names = {normalized(wheel.name.split("-")[0]) for wheel in wheels}
    modules = {name for wheel in wheels for name in wheel_code.modules_of(wheel) if "." not in name}
    copies = {
        entry.name
        for entry in folder.iterdir()
        if entry.name.partition(".")[0] in modules
        or (entry.suffix.endswith(("-info", ".egg-link")) and normalized(entry.stem.split("-")[0]) in names)
    }
    installed = installed_in(folder)
    if names & installed.keys():
        tops = {name: {file.split("/")[0] for file in each.files()} for name, each in installed.items()}
        shared = set().union(*(tops[name] for name in tops.keys() - names))
        copies |= set().union(*(tops[name] for name in tops.keys() & names)) - shared
    return copies


class Libraries:
    """The shared libraries of the packages in `site`, and of those that it links to in `folders`."""

    def __init__(self, site: Path, folders: list[Path]) -> None:
        self.site = site
        self.owners: dict[str, Distribution] = {}  # by real path
        self.by_name: dict[str, list[str]] = {}
        for folder in [site, *folders]:
            for each in installed_in(folder).values():
                if not each.folder.is_symlink():
                    self.add(each, folder)

    def add(self, distribution: Distribution, folder: Path) -> None:
        for name in filter(LIBRARY.search, distribution.files()):
            linked = self.site / name  # from where its RPATH reaches the other packages
            self.owners.setdefault(os.path.realpath(folder / name), distribution)
            self.by_name.setdefault(os.path.basename(name), []).append(
                str(linked if linked.exists() else folder / name)
            )

    def owner_of(self, file: str) -> Distribution | None:
        return self.owners.get(os.path.realpath(file)) if file else None


def required_by(names: list[str], site: Path, arch: str) -> dict[str, list[str]]:
    """All that pip installs for each of these packages, by pip's own reading of requirements."""
    sys.path.append(str((site / "pip").resolve().parent))
    packaging = importlib.import_module("pip._vendor.packaging.requirements")
    installed = installed_in(site)

    def follow(name: str, extra: str, seen: set[tuple[str, str]]) -> set[tuple[str, str]]:
        if (name, extra) not in seen and name in installed:
            seen.add((name, extra))
            for text in installed[name].requirements():
                try:
                    wanted = packaging.Requirement(text)
                except packaging.InvalidRequirement:
                    continue
                if not wanted.marker or wanted.marker.evaluate({"extra": extra, "platform_machine": arch}):
                    for each in ("", *wanted.extras):
                        follow(normalized(wanted.name), each, seen)
        return seen

    return {name: sorted({found for found, _ in follow(name, "", set())}) for name in names}
