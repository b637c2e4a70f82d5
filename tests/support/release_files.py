"""Writes release files into a folder, and reads what tebuild says of them."""

import json
import textwrap

from support import tebuild


def write(folder, text, name="tebuild.yaml"):
    path = folder / name
    if isinstance(text, dict):
        text = json.dumps(text)
    path.write_bytes(text if isinstance(text, bytes) else textwrap.dedent(text).lstrip("\n").encode())
    return path


def rows(folder, text, *args):
    return json.loads(tebuild("matrix", write(folder, text), *args).stdout)["include"]


def tuples(folder, text, *args):
    """The rows without the keys that tebuild adds."""
    return [{k: v for k, v in row.items() if k not in ("id", "runner")} for row in rows(folder, text, *args)]


def column(found, *keys):
    return [row.get(keys[0]) if len(keys) == 1 else tuple(row.get(key) for key in keys) for row in found]


def findings(folder, text):
    result = tebuild("validate", "--format", "json", write(folder, text), code=None)
    report = json.loads(result.stdout)
    assert result.returncode == (1 if report["errors"] else 0)
    assert all(found["fix"] and found["line"] and found["column"] for found in report["findings"])
    return report["findings"]


def only_finding(folder, text):
    found = findings(folder, text)
    assert len(found) == 1, found
    return found[0]
