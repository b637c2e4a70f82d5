"""A library that stands in for NVIDIA's driver, and injects its refusals."""

import subprocess
from pathlib import Path

NO_DEVICE, NO_BINARY_FOR_GPU = 100, 209


def stand_in_driver(folder, version="580.65.06", **settings):
    """Returns the variables with which tebuild loads it.

    The settings: `sm` (90), `cuda` (13000), the newest `ptx` (99), a kernel that it `lacks`, and the result
    for `init`, for a `context` and for a `cubin` that fits (0).
    """
    library = Path(folder, f"libcuda.so.{version}")
    if not library.exists():
        library.parent.mkdir(parents=True, exist_ok=True)
        source = Path(__file__).with_suffix(".c")
        subprocess.run(["gcc", "-shared", "-fPIC", "-o", library, source], check=True)
    variables = {f"STAND_IN_{name.upper()}": str(value) for name, value in settings.items()}
    return {"TEBUILD_STAND_IN_DRIVER": str(library), **variables}
