"""What the wrapper tells the agent: a line of JSON for each event, appended to one file."""

from __future__ import annotations

import json

from .config import Config
from .files import append_to

FILE_NAME = "events.jsonl"


def record(config: Config, event: str, **details: object) -> None:
    append_to(f"{config.state}/{FILE_NAME}", json.dumps({"event": event, **details}).encode() + b"\n")
