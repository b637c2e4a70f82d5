"""Finds in the text of a source file what a dependency list leaves out: the names that it looks for.

Branches that the preprocessor skips count too, which can only cause a miss.
"""

from __future__ import annotations

import os
import re

# The names that are looked for beside the file; those that are only tested for, in the search path;
# whether a macro names an included file; and whether only the preprocessor can tell what matters.
# A scan is a plain tuple, so that marshal can save it.
Scan = tuple[list[str], list[str], bool, bool]

QUOTED_INCLUDE = re.compile(rb'include(?:_next)?[ \t]*"([^"\n]+)"')
COMPUTED_INCLUDE = re.compile(rb'#[ \t]*(?:import\b|/\*|include(?:_next)?\b[ \t]*[^ \t"<])')
UNPREDICTABLE = re.compile(rb"__(?:DATE__|TIME__|TIMESTAMP__|has_embed)")
# This finds __has_include, and macros that pass their argument on to it, such as FMT_HAS_INCLUDE.
HAS_INCLUDE = re.compile(rb"(?i)has_include\w*\s*\(\s*([^()]*?)\s*([()])")
DEFINITION = re.compile(rb"\s*#\s*define\s+(\w+)(?:\(\s*([^)]*?)\s*\))?")
ALIAS = re.compile(rb"(?i)has_include\w*\b(?!\s*\()")


def names_tested_in(line: bytes) -> list[bytes] | None:
    """Returns each name with its quotes or angle brackets, or None if the line alone does not tell."""
    definition = DEFINITION.match(line)
    macro, parameter = definition.groups() if definition else (b"", None)
    body = line[definition.end() :] if definition else line
    if definition and ALIAS.search(body):
        return None
    names = []
    for argument, end in HAS_INCLUDE.findall(body):
        if argument == parameter and end == b")" and b"has_include" in macro.lower():
            continue  # the uses of this macro are found by its name
        in_brackets = re.fullmatch(rb"<[^>]+>", argument) and not parameter
        # A macro's quoted name is looked for beside the file that uses the macro.
        in_quotes = re.fullmatch(rb'"[^"]+"', argument) and not definition
        if end != b")" or not (in_brackets or in_quotes):
            return None
        names.append(argument)
    return names


def scan(text: bytes) -> Scan:
    text = text.replace(b"\\\r\n", b"").replace(b"\\\n", b"")
    beside, tested = QUOTED_INCLUDE.findall(text), []
    needs_preprocessor = bool(UNPREDICTABLE.search(text))
    if b"has_include" in text.lower():
        directives = (line for line in text.splitlines() if b"has_include" in line.lower() and b"#" in line)
        for line in directives:
            names = names_tested_in(re.sub(rb"/\*.*?\*/|(?:^|\s)//.*", b" ", line))
            needs_preprocessor |= names is None
            tested += [name[1:-1] for name in names or []]
            beside += [name[1:-1] for name in names or [] if name.startswith(b'"')]
    computed = bool(COMPUTED_INCLUDE.search(text))
    return list(map(os.fsdecode, beside)), list(map(os.fsdecode, tested)), computed, needs_preprocessor
