"""What a row's own image (manylinux, NGC) already has, so that only the rest is added."""

from __future__ import annotations

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

from .interpreter import describe_torch
from .protocol import Json

DESCRIBE_PYTHON = """
import importlib.util, json, os, site, sys, sysconfig
threading = "t" if sysconfig.get_config_var("Py_GIL_DISABLED") else ""
print(json.dumps({
    "version": "%d.%d%s" % (*sys.version_info[:2], threading),
    "has_headers": os.path.exists(sysconfig.get_path("include") + "/Python.h"),
    "has_torch": importlib.util.find_spec("torch") is not None,
    "site": [folder for folder in site.getsitepackages() if os.path.isdir(folder)],
}))
"""


def find_python(version: str) -> Json:
    digits = version.replace(".", "")
    for name in (f"python{version}", "python3", f"/opt/python/cp{digits.rstrip('t')}-cp{digits}/bin/python"):
        if program := shutil.which(name):
            answer = subprocess.run([program, "-c", DESCRIBE_PYTHON], capture_output=True, text=True)
            facts = json.loads(answer.stdout) if answer.returncode == 0 else {}
            if facts.get("version") == version and facts["has_headers"]:
                torch = describe_torch([program], os.environ) if facts["has_torch"] else None
                return {"python_program": program, "site": facts["site"], "torch": torch}
    return {}


def find_cuda() -> Json:
    program = shutil.which("nvcc") or shutil.which("/usr/local/cuda/bin/nvcc")
    if not program:
        return {}
    home = Path(program).resolve().parents[1]
    release = re.search(
        r"release (\d+\.\d+)", subprocess.run([program, "-V"], capture_output=True, text=True).stdout
    )
    folders = [home / "include", Path("/usr/include"), Path(f"/usr/include/{os.uname().machine}-linux-gnu")]
    headers = [
        str(file.relative_to(top))
        for top in folders
        for glob in ("*.h", "nvtx3/*.h")
        for file in top.glob(glob)
    ]
    return {"cuda_home": str(home), "cuda": release.group(1) if release else "", "headers": headers}


def survey(job: Json) -> Json:
    return {
        **find_python(job["python"]),
        **find_cuda(),
        "has_compiler": bool(shutil.which("g++")),
    }
