"""The variables that a project's Python code was seen to read, with the values that it expects."""

from __future__ import annotations

import ast
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from ..tasks.observations import BuildSetting


class Note(NamedTuple):
    """A line of the hook's journal."""

    kind: str  # "set" or "unset" for a variable, "gpu" or "address"
    name: str
    value: str
    file: str
    line: int


def texts_in(nodes: list[ast.expr]) -> list[str]:
    items = [item for node in nodes for item in getattr(node, "elts", [node])]
    return [item.value for item in items if isinstance(item, ast.Constant) and isinstance(item.value, str)]


class Use(NamedTuple):
    """A comparison with texts, or a split at one."""

    lines: range
    mentions: set[object]  # the names and the texts within it
    words: list[str]


class Script:
    def __init__(self, file: str) -> None:
        try:
            self.text = Path(file).read_bytes()
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # they would follow the build's error in the log
                nodes = list(ast.walk(ast.parse(self.text)))
        except (OSError, SyntaxError, ValueError):
            self.text, nodes = b"", []
        self.assignments = [node for node in nodes if isinstance(node, (ast.Assign, ast.AnnAssign))]
        self.uses: list[Use] = []
        for node in nodes:
            if isinstance(node, ast.Compare):
                self.add_use(node, [node.left, *node.comparators])
            elif isinstance(node, ast.Call) and getattr(node.func, "attr", "") == "split":
                self.add_use(node, node.args[:1] or [ast.Constant(" ")])

    def add_use(self, node: ast.expr, operands: list[ast.expr]) -> None:
        inner = [each for each in ast.walk(node) if isinstance(each, (ast.Name, ast.Constant))]
        mentions: set[object] = {each.id if isinstance(each, ast.Name) else each.value for each in inner}
        self.uses.append(Use(range(node.lineno, (node.end_lineno or 0) + 1), mentions, texts_in(operands)))

    def words_for(self, note: Note) -> list[str]:
        """A use counts if it names the variable or what that was assigned to. A helper's has no name."""
        names: set[object] = {note.name}
        for node in self.assignments:
            if node.lineno <= note.line <= (node.end_lineno or 0):
                targets = node.targets if isinstance(node, ast.Assign) else [node.target]
                names |= {target.id for target in targets if isinstance(target, ast.Name)}
        uses = [use for use in self.uses if use.mentions & names]
        uses = uses or [use for use in self.uses if note.line in use.lines]
        return list(dict.fromkeys(word for use in uses for word in use.words if word != note.name))


def settings_in(notes: list[Note], place_of: Callable[[str, int], str]) -> list[BuildSetting]:
    scripts = {file: Script(file) for file in {note.file for note in notes}}
    found: dict[str, BuildSetting] = {}
    for note in notes:
        script = scripts[note.file]
        # A copy of the whole environment reads every variable that is set.
        is_named = note.kind == "unset" or (
            note.kind == "set" and ascii(note.name)[1:-1].encode() in script.text
        )
        if is_named and note.name not in found:
            found[note.name] = {
                "kind": "variable",
                "name": note.name,
                "value": note.value,
                "words": script.words_for(note),
                "help": "",
                "place": place_of(note.file, note.line),
            }
    return list(found.values())
