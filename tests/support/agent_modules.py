"""Imports the agent's modules into the tests' own Python."""

import importlib
import sys
import types
import zlib
from unittest import mock

from . import ROOT


def agent_module(name):
    """The standard zlib stands in for zlib-ng, which has the same interface."""
    sys.modules.setdefault("zlib_ng", types.SimpleNamespace(zlib_ng=zlib))
    with (
        mock.patch.object(sys, "path", [str(ROOT / "docker"), *sys.path]),
        mock.patch.object(sys, "dont_write_bytecode", True),
    ):
        return importlib.import_module(f"agent.{name}")
