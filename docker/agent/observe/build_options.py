"""The options of a project's CMake and meson files, from what those programs wrote while they ran."""

from __future__ import annotations

import json
import os
import re
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from ..protocol import output_of
from ..tasks.observations import BuildSetting

CACHE_ENTRY = re.compile(r"^((?://.*\n)*)([\w.+-]+):(\w+)=(.*)$", re.MULTILINE)
# An option that is never declared is known only by its spelling.
UNDECLARED = r"(?!CMAKE_|PROJECT_)[A-Z][A-Z0-9]*_[A-Z0-9_]+"
OPERATORS = ("VERSION_", "IN_LIST", "IS_", "PATH_EQUAL")


def project_commands(folder: Path, tops: list[str]) -> Iterator[dict[str, Any]]:
    """Most of a trace is of CMake's own modules."""
    marks = [f'"file":"{top}' for top in tops]
    for trace in sorted(folder.glob("trace-*")):
        with trace.open(errors="replace") as lines:
            for line in lines:
                if line.endswith("}\n") and any(mark in line for mark in marks):
                    yield json.loads(line, strict=False)


class CMakeOptions:
    def __init__(self) -> None:
        self.found: dict[tuple[str, str], BuildSetting] = {}
        self.assigned: set[str] = set()  # before they were read, so that an option would change nothing

    def add(self, kind: str, name: str, place: str) -> BuildSetting:
        value = os.environ.get(name, "") if kind == "variable" else ""
        new: BuildSetting = {
            "kind": kind,
            "name": name,
            "value": value,
            "words": [],
            "help": "",
            "place": place,
        }
        return self.found.setdefault((kind, name), new)

    def read_command(self, command: str, arguments: list[str], place: str) -> None:
        is_condition = command in ("if", "elseif")
        text = " ".join(arguments)
        for name in re.findall(r"ENV\{(\w+)\}", text):
            self.add("variable", name, place)
        for name in re.findall(
            rf"\b{UNDECLARED}\b" if is_condition else rf"(?<=\$\{{){UNDECLARED}(?=\}})", text
        ):
            if name not in self.assigned and not name.startswith(OPERATORS) and f"ENV{{{name}}}" not in text:
                self.add("cmake", name, place)
        for left, operator, right in zip(arguments, arguments[1:], arguments[2:]):
            key = ("variable" if "ENV{" in left else "cmake", re.sub(r"\$|(ENV)?\{|\}", "", left))
            if is_condition and operator == "STREQUAL" and key in self.found:
                self.found[key]["words"].append(right)
        is_cached = command == "set" and "CACHE" in arguments and "FORCE" not in arguments
        if arguments and "$" not in arguments[0] and (is_cached or command.endswith("option")):
            self.add("cmake", arguments[0], place)
        elif arguments and command == "set":
            self.assigned.add(arguments[0])
            if (read := self.found.get(("cmake", arguments[0]))) and not read["value"]:
                read["value"] = ";".join(arguments[1:])  # its default

    def read_cache(self, text: str) -> None:
        for comment, name, kind, value in CACHE_ENTRY.findall(text):
            if name.endswith("-STRINGS"):
                self.add("cmake", name.removesuffix("-STRINGS"), "")["words"] += value.split(";")
            elif ("cmake", name) in self.found or (
                kind in ("BOOL", "STRING") and not name.startswith("CMAKE_")
            ):
                setting = self.add("cmake", name, "")
                setting["value"], setting["help"] = value, re.sub(r"//|\n", "", comment)


def of_cmake(
    folder: Path, project: Path, tops: list[str], place_of: Callable[[str, int], str]
) -> list[BuildSetting]:
    """A CMake that a shell or make started is not watched, but may have left its cache in the project."""
    options = CMakeOptions()
    for each in project_commands(folder, tops):
        options.read_command(each["cmd"].lower(), each["args"], place_of(each["file"], each["line"]))
    left = (cache for depth in range(4) for cache in project.glob(f"{'*/' * depth}CMakeCache.txt"))
    for cache in sorted(folder.glob("cmake-*")) or sorted(left):
        options.read_cache(cache.read_text(errors="replace"))
    return list(options.found.values())


def of_meson(folder: Path, project: Path) -> list[BuildSetting]:
    """A `meson setup` that fails lists no options, so meson is then asked for their defaults."""
    text = next((file.read_text() for file in sorted(folder.glob("meson-*"))), "")
    if not text and shutil.which("meson"):
        text = output_of("meson", "introspect", "--buildoptions", project / "meson.build")
    try:
        options = [each for each in json.loads(text) if each["section"] == "user"]
    except ValueError:
        return []
    return [
        {
            "kind": "meson",
            "name": each["name"],
            "value": ",".join(each["value"]) if each["type"] == "array" else str(each["value"]).lower(),
            "words": each.get("choices") or (["true", "false"] if each["type"] == "boolean" else []),
            "help": each["description"],
            "place": "",
        }
        for each in options
    ]
