"""Renders a package's description as PyPI does, with PyPI's own library."""

from __future__ import annotations

import importlib
import io
import sys

from ..tasks.install import RenderRequest, RenderResult
from . import store


def render(request: RenderRequest) -> RenderResult:
    store.prepare(request)
    store.ensure(request["renderer"], request, [])
    sys.path.insert(0, request["renderer"]["path"])
    messages = io.StringIO()
    page = importlib.import_module("readme_renderer.rst").render(request["text"], stream=messages)
    return {"problem": "" if page else messages.getvalue() or "it gives an empty page"}
