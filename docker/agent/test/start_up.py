"""The code of a wheel that others start: its entry points, and the .pth files that Python runs."""

from __future__ import annotations

import re
import subprocess
import zipfile
from pathlib import Path

from .. import wheel_code
from .probe.children import Record

ENTRY_POINTS = re.compile(r"[^/]+\.dist-info/entry_points\.txt")
OBJECT_REFERENCE = re.compile(r"(?P<module>[\w.]+)\s*(:\s*(?P<attribute>[\w.]+))?\s*(\[.*\])?")
SCRIPT_GROUPS = ("console_scripts", "gui_scripts")


def entry_points(wheel: Path) -> list[Record]:
    """Subjects for the probe. A value that names no object is data for the group's host, and is left out."""
    with zipfile.ZipFile(wheel) as archive:
        text = b"".join(map(archive.read, filter(ENTRY_POINTS.fullmatch, archive.namelist())))
    subjects, group = [], ""
    for line in map(str.strip, text.decode(errors="replace").splitlines()):
        name, _, value = map(str.strip, line.partition("="))
        if line.startswith("[") and line.endswith("]"):
            group = line[1:-1].strip()
        elif not line.startswith(("#", ";")) and (reference := OBJECT_REFERENCE.fullmatch(value)):
            kind = "script" if group in SCRIPT_GROUPS else "plugin"
            subject = f"{name} = {value}" if kind == "script" else f"{group}: {name} = {value}"
            subjects.append({"kind": kind, "subject": subject, **reference.groupdict("")})
    return subjects


def check_path_files(wheel: Path, site: Path, python: Path, env: dict[str, str]) -> list[Record]:
    """Python prints the errors of a .pth file at every start, and ignores a folder that does not exist."""
    with zipfile.ZipFile(wheel) as archive:
        names = [
            name
            for name in map(wheel_code.site_path, archive.namelist())
            if re.fullmatch(r"[^/]+\.pth", name)
        ]
    if not names:
        return []
    started = subprocess.run([python, "-c", ""], env=env, stdin=subprocess.DEVNULL, capture_output=True)
    printed = started.stderr.decode(errors="replace")
    reports = []
    for name in names:
        lines = (site / name).read_text("utf-8-sig", "replace").splitlines()
        folders = [line.rstrip() for line in lines if line.strip() and not re.match(r"#|import[ \t]", line)]
        errors = [f"it names {each}, which does not exist" for each in folders if not (site / each).exists()]
        raised = re.search(rf"Error processing line \d+ of .*/{re.escape(name)}:\n(?:\s*\n|  .*\n)*", printed)
        errors += raised[0].strip().splitlines()[-1:] if raised else []
        reports.append({"kind": "pth", "subject": name, "error": next(iter(errors), "").strip()})
    return reports
