"""Recorded costs that no build has measured, and what a dry run makes of them."""

import hashlib
import json

from . import tebuild
from .projects import write_files

GIB = 1 << 30


def file_cost(name, seconds, **more):
    return {"name": f"{name} 0", "source": name, "seconds": seconds, **more}


def job_times(start, tests, cores=4, memory=14.5e9, runner=30):
    """`start` and `tests` are the seconds before and after the compiles."""
    times = {
        "runner_seconds": runner,
        "slice_seconds": runner + start,
        "whole_seconds": runner + start + tests,
    }
    return {"cores": cores, "memory": int(memory), **times}


def write_wheel_costs(cache, project, wheel, files, job, has_cuda=True, **more):
    """Writes the record that each row of the wheel falls back on."""
    key = json.dumps([project, wheel, not has_cuda], indent=2) + "\n"
    name = f"ccache/costs/wheel-{hashlib.sha256(key.encode()).hexdigest()[:12]}.json"
    write_files(cache, {name: json.dumps({"recorded": 1, "files": files, "job": job, **more})})


def forecast(file, cache, *options):
    printed = tebuild("wheel", file, "--dry-run", "--json", "--cache", cache, *options).stdout
    return json.loads(printed)["release"]


def records_of_rows(cache):
    return [path for path in (cache / "ccache/costs").iterdir() if not path.name.startswith("wheel-")]
