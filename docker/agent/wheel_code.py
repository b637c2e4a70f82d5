"""What the Python code of a wheel is made of, and what it imports."""

from __future__ import annotations

import re
import zipfile
from pathlib import Path

IMPORT = re.compile(rb"^[ \t]*(?:from|import)[ \t]+(\w+)", re.MULTILINE)
DOCSTRING = re.compile(rb'""".*?"""', re.DOTALL)
LOADS_BY_HAND = re.compile(rb"CDLL|PyDLL|dlopen|load_?(dynamic|lib)", re.IGNORECASE)
# The paths of binaries come from wheel/layout.hpp. A test holds this one, for modules, to the same cases.
SITE_PACKAGES_IN_DATA = re.compile(r"^[^/]+\.data/(purelib|platlib|data/lib/python[^/]*/site-packages)/")
MODULE_SUFFIX = re.compile(r"(/__init__)?(\.pyc?|(\.[\w-]+)?\.so)$")


def site_path(member: str) -> str:
    """The member's path in site-packages. That of a script or a header keeps its `.data` folder."""
    return SITE_PACKAGES_IN_DATA.sub("", member)


def module_name(path: str) -> str:
    """The name under which a file of site-packages is imported, or an empty text if it cannot be."""
    parts = MODULE_SUFFIX.sub("", path).split("/")
    return ".".join(parts) if MODULE_SUFFIX.search(path) and all(map(str.isidentifier, parts)) else ""


def modules_of(wheel: Path) -> set[str]:
    with zipfile.ZipFile(wheel) as archive:
        return {module_name(site_path(name)) for name in archive.namelist()} - {""}


def packages_of(wheel: Path) -> set[str]:
    """The folders of site-packages that the wheel makes regular packages."""
    with zipfile.ZipFile(wheel) as archive:
        paths = [site_path(name).rpartition("/") for name in archive.namelist()]
    return {
        folder for folder, _, name in paths if name.startswith("__init__.") and MODULE_SUFFIX.search(name)
    }


def top_levels(modules: set[str]) -> set[str]:
    return {name.partition(".")[0] for name in modules}


def source_of(wheel: Path) -> bytes:
    with zipfile.ZipFile(wheel) as archive:
        return b"\n".join(archive.read(name) for name in archive.namelist() if name.endswith((".py", ".pth")))


def names_imported_by(wheel: Path) -> set[str]:
    """The top-level names in its import statements, whether or not they are ever run."""
    return {name.decode() for name in IMPORT.findall(DOCSTRING.sub(b"", source_of(wheel)))}


def loads_by_hand(wheel: Path) -> bool:
    return bool(LOADS_BY_HAND.search(source_of(wheel)))
