"""Dependency files, as compilers write them for make and ninja."""

from __future__ import annotations

import os
import re

from .call import Call
from .files import write_file

OPTIONS = ("-MD", "-MMD", "-MP", "-MF", "-MT", "-MQ")


def escape(path: str) -> str:
    return path.replace("$", "$$").replace(" ", "\\ ").replace("#", "\\#")


def without_dot(path: str) -> str:
    return re.sub(r"^(\./+)+", "", path)


def write_if_asked(call: Call, files: list[str]) -> None:
    """Writes the file that -MD or -MMD asks for. It lists all that was read, system headers too."""
    if not call.has("-MD", "-MMD"):
        return
    targets = [*call.values("-MT"), *map(escape, call.values("-MQ"))] or [escape(call.output())]
    source = call.sources()[0]
    # ninja removes its response files, and make would look for a rule for them.
    others = {without_dot(each) for each in (source, *call.option_files)}
    names = dict.fromkeys(without_dot(each) for each in files)
    headers = [escape(each) for each in names if each not in others]
    text = " ".join(targets) + ": " + " \\\n ".join([escape(source), *headers]) + "\n"
    if call.has("-MP"):
        text += "".join(f"{header}:\n" for header in headers)
    write_file(call.last("-MF", os.path.splitext(call.output())[0] + ".d"), text)
