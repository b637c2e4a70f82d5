"""Puts an SBOM (CycloneDX, where PEP 770 wants it) and the licences of bundled libraries into a wheel."""

from __future__ import annotations

import email
import json
from collections import defaultdict
from pathlib import Path
from typing import Any
from urllib.parse import quote

from .archive import Wheel
from .packages import Package, package_of


def component(package: Package, uses: list[tuple[str, str]]) -> dict[str, Any]:
    entry: dict[str, Any] = {"type": "library", "bom-ref": package.purl or package.name, "name": package.name}
    if package.purl:
        entry |= {"version": package.version, "purl": package.purl}
    if package.licence:
        entry["licenses"] = [{"license": {"name": package.licence}}]
    return entry | {"properties": [{"name": f"tebuild:{use}", "value": file} for use, file in sorted(uses)]}


def sbom(name: str, version: str, components: list[dict[str, Any]]) -> dict[str, Any]:
    """The document has no time or serial number, so that a build is reproducible."""
    purl = f"pkg:pypi/{name.lower().replace('_', '-')}@{quote(version)}"
    return {
        "bomFormat": "CycloneDX",
        "specVersion": "1.6",
        "version": 1,
        "metadata": {
            "tools": {"components": [{"type": "application", "name": "tebuild"}]},
            "component": {"type": "library", "bom-ref": purl, "name": name, "version": version, "purl": purl},
        },
        "components": components,
        "dependencies": [{"ref": purl, "dependsOn": [each["bom-ref"] for each in components]}],
    }


def add_records(wheel: Wheel, package_name: str, bundled: dict[str, Path], archives: set[Path]) -> list[str]:
    """Returns the bundled libraries for which no licence was found."""
    uses: dict[Package, list[tuple[str, str]]] = defaultdict(list)
    for archive in archives:
        if package := package_of(archive):  # the others are the project's own
            uses[package].append(("statically-linked", archive.name))
    without_licence = []
    for member, original in sorted(bundled.items()):
        package = package_of(original) or Package(original.name, "", "", "", ())
        uses[package].append(("bundled", member))
        for name, file in package.licence_files:
            wheel.put(f"{wheel.info_folder}/licenses/bundled/{package.name}/{name}", file.read_bytes())
        if not package.licence_files:
            without_licence.append(original.name)
    built = email.message_from_bytes(wheel.zip.read(f"{wheel.info_folder}/METADATA"))
    components = [
        component(each, uses[each]) for each in sorted(uses, key=lambda each: (each.name, each.purl))
    ]
    document = sbom(package_name or built["Name"], built["Version"], components)
    wheel.put(f"{wheel.info_folder}/sboms/tebuild.cdx.json", json.dumps(document, indent=2).encode() + b"\n")
    return without_licence
