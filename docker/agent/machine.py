"""What a container on this engine really has: cores, memory and disk, cgroup limits included."""

from __future__ import annotations

import math
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from .tasks.common import Machine, ProbeRequest

PROC = Path("/proc")
CGROUPS = Path("/sys/fs/cgroup")


def cgroup_files(controller: str, name: str) -> Iterator[list[str]]:
    """Yields the words of a control file, for this process's group and for each group above it."""
    for line in (PROC / "self/cgroup").read_text().splitlines():
        _, controllers, group = line.split(":", 2)
        if controllers and controller not in controllers.split(","):
            continue
        top = CGROUPS / controller if controllers else CGROUPS
        for folder in (Path(group), *Path(group).parents):
            file = top / folder.relative_to("/") / name
            if file.is_file():
                yield file.read_text().split()


def cores() -> int:
    quotas = [(words[0], words[1]) for words in cgroup_files("cpu", "cpu.max")]
    version_1 = zip(cgroup_files("cpu", "cpu.cfs_quota_us"), cgroup_files("cpu", "cpu.cfs_period_us"))
    quotas += [(quota[0], period[0]) for quota, period in version_1]
    limits = [math.ceil(int(quota) / int(period)) for quota, period in quotas if quota.isdigit()]
    return min([len(os.sched_getaffinity(0)), *limits])


def memory() -> int:
    fields = (PROC / "meminfo").read_text().split()
    limits = [int(fields[fields.index("MemAvailable:") + 1]) * 1024]
    for name in ("memory.max", "memory.limit_in_bytes"):
        limits += [int(words[0]) for words in cgroup_files("memory", name) if words[0].isdigit()]
    for words in cgroup_files("memory", "memory.stat"):
        if "hierarchical_memory_limit" in words:
            limits.append(int(words[words.index("hierarchical_memory_limit") + 1]))
    return min(limits)


def out_of_memory_kills() -> int:
    for name in ("memory.events", "memory.oom_control"):
        for words in cgroup_files("memory", name):
            if "oom_kill" in words:
                return int(words[words.index("oom_kill") + 1])
    return 0


def probe(request: ProbeRequest) -> Machine:
    return {
        "cores": cores(),
        "memory": memory(),
        "disk": shutil.disk_usage("/").free,
        "shares_cache": os.path.exists(request["in_compiler_cache"]),
        "reads_cache_folder": os.access(request["in_cache_folder"], os.R_OK),
        "has_gpu": os.path.exists("/dev/nvidiactl") or os.path.exists("/dev/dxg"),
    }
