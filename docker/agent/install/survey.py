"""What a row's own image (manylinux, NGC) already has, so that only the rest is added."""

from __future__ import annotations

import json
import os
import platform
import re
import shutil
from pathlib import Path

from ..build.cuda_home import USUAL_HOME
from ..distributions import installed_in
from ..interpreter import ask_framework
from ..protocol import output_of
from ..tasks.install import ImageSurvey, SurveyRequest

DESCRIBE_PYTHON = """
import importlib.util, json, os, site, sys, sysconfig
threading = "t" if sysconfig.get_config_var("Py_GIL_DISABLED") else ""
print(json.dumps({
    "version": "%d.%d%s" % (*sys.version_info[:2], threading),
    "has_headers": os.path.exists(sysconfig.get_path("include") + "/Python.h"),
    "has_framework": importlib.util.find_spec(sys.argv[1]) is not None,
    "site": [folder for folder in site.getsitepackages() if os.path.isdir(folder)],
}))
"""
VERSION_MACROS = {
    "cudnn": ("cudnn_version.h", ["CUDNN_MAJOR", "CUDNN_MINOR", "CUDNN_PATCHLEVEL"]),
    "cusparselt": ("cusparseLt.h", ["CUSPARSELT_VER_MAJOR", "CUSPARSELT_VER_MINOR", "CUSPARSELT_VER_PATCH"]),
    "nccl": ("nccl.h", ["NCCL_MAJOR", "NCCL_MINOR", "NCCL_PATCH"]),
    "nvshmem": (
        "non_abi/nvshmem_version.h",
        ["NVSHMEM_VENDOR_MAJOR_VERSION", "NVSHMEM_VENDOR_MINOR_VERSION", "NVSHMEM_VENDOR_PATCH_VERSION"],
    ),
}


def users_of(framework: str, site: list[str]) -> dict[str, str]:
    requires_it = re.compile(rf"{re.escape(framework)}(?![\w.-])(?!.*extra)", re.IGNORECASE)
    packages = [each for folder in reversed(site) for each in installed_in(Path(folder)).values()]
    return {each.name: each.version for each in packages if any(map(requires_it.match, each.requirements()))}


def find_python(request: SurveyRequest, found: ImageSurvey) -> None:
    version, probe = request["python"], request["probe"]
    digits = version.replace(".", "")
    for name in (f"python{version}", "python3", f"/opt/python/cp{digits.rstrip('t')}-cp{digits}/bin/python"):
        if program := shutil.which(name):
            lines = output_of(program, "-c", DESCRIBE_PYTHON, probe["module"]).splitlines()
            facts = json.loads(next((line for line in lines if line.startswith('{"version"')), "{}"))
            if facts.get("version") == version and facts["has_headers"]:
                found["python_program"], found["site"] = program, facts["site"]
                if facts["has_framework"]:
                    found["framework"] = ask_framework(probe, [program], os.environ)
                    found["framework_users"] = users_of(probe["module"], facts["site"])
                return


def library_versions(folders: list[Path]) -> dict[str, str]:
    """Returns each component's version. Only headers tell it, since an image's libraries are not wheels."""
    versions = {}
    for component, (header, macros) in VERSION_MACROS.items():
        for file in [file for folder in reversed(folders) for file in folder.glob(header)]:
            defined = dict(re.findall(r"#\s*define\s+(\w+)\s+(\d+)", file.read_text(errors="replace")))
            if defined.keys() >= set(macros):
                versions[component] = ".".join(defined[macro] for macro in macros)
    return versions


def find_cuda(found: ImageSurvey) -> None:
    program = shutil.which("nvcc") or shutil.which(USUAL_HOME / "bin/nvcc")
    if not program:
        return
    home = Path(program).resolve().parents[1]
    release = re.search(r"release (\d+\.\d+)", output_of(program, "-V"))
    folders = [home / "include", Path("/usr/include"), Path(f"/usr/include/{os.uname().machine}-linux-gnu")]
    found["cuda_home"], found["cuda"] = str(home), release.group(1) if release else ""
    for top in folders:
        headers = [*top.glob("*.h"), *top.glob("nvtx3/*.h")]
        found["headers"] += [str(file.relative_to(top)) for file in headers]
    found["library_versions"] = library_versions(folders)


def survey(request: SurveyRequest) -> ImageSurvey:
    found: ImageSurvey = {
        "python_program": "",
        "site": [],
        "framework": {},
        "cuda_home": "",
        "cuda": "",
        "headers": [],
        "library_versions": {},
        "has_compiler": bool(shutil.which("g++")),
        "gcc": "",
        "glibc": platform.libc_ver()[1],
        "framework_users": {},
    }
    if found["has_compiler"]:
        found["gcc"] = output_of("g++", "-dumpversion").strip()
    find_python(request, found)
    find_cuda(found)
    return found
