"""Dependency files, as compilers write them for make and ninja."""

from __future__ import annotations

import os
import re

from .call import Call
from .process import read_text, write_file

OPTIONS = ("-MD", "-MMD", "-MP", "-MF", "-MT", "-MQ")


def read(path: str) -> list[str]:
    """Returns the files that the first rule depends on."""
    rule = read_text(path).replace("\\\n", " ").partition("\n")[0]
    files = re.split(r":(?: |$)", rule, maxsplit=1)[-1]
    plain = files.replace("\\ ", "\0").replace("\\#", "#").replace("$$", "$")
    return [word.replace("\0", " ") for word in plain.split(" ") if word]


def escape(path: str) -> str:
    return path.replace("$", "$$").replace(" ", "\\ ").replace("#", "\\#")


def write_if_asked(call: Call, files: list[str]) -> None:
    """Writes the file that -MD or -MMD asks for. It always lists system headers, which does no harm."""
    if not call.has("-MD", "-MMD"):
        return
    targets = [*call.values("-MT"), *map(escape, call.values("-MQ"))] or [escape(call.output())]
    source = call.sources()[0]
    headers = [escape(each) for each in files if each != source]
    text = " ".join(targets) + ": " + " \\\n ".join([escape(source), *headers]) + "\n"
    if call.has("-MP"):
        text += "".join(f"{header}:\n" for header in headers)
    write_file(call.last("-MF", os.path.splitext(call.output())[0] + ".d"), text)
