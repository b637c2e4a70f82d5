"""Runs a package client, and tells a broken network from a package that does not exist."""

from __future__ import annotations

import re
import shlex
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from .protocol import Failure

NETWORK_TROUBLE = re.compile(
    r"error sending request|failed to (download|fetch)(?! and build)"
    r"|connection (refused|reset|closed|broken|aborted)"
    r"|connecterror|timed out|timeout(?:error)?[:(]|dns error|temporary failure|name or service not known"
    r"|certificate verify|invalid peer certificate|server error|could not resolve",
    re.IGNORECASE,
)


def failure_from(output: str, what: str) -> Failure:
    if "No space left on device" in output:
        return Failure(f"the disk filled while {what}", kind="disk")
    if NETWORK_TROUBLE.search(output):
        return Failure(f"a download failed while {what}", kind="network")
    return Failure(f"{what} failed", kind="packages")


def run_client(argv: Sequence[str | Path], what: str, **options: Any) -> str:
    print("+", shlex.join(map(str, argv)), flush=True)
    done = subprocess.run(argv, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options)
    print(done.stdout, end="", flush=True)
    if done.returncode != 0:
        raise failure_from(done.stdout, what)
    return str(done.stdout)
