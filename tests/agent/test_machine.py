"""The cores and memory that a container has, under both versions of cgroups."""

import os

import pytest
from support.projects import write_files

from agent import machine

VERSION_1 = "5:memory:/job/step\n4:cpu,cpuacct:/job/step\n3:pids:/other\n"
VERSION_2 = "0::/job/step\n"
AVAILABLE = 9000 * 1024


@pytest.mark.parametrize(
    ("groups", "files", "cores", "memory", "kills"),
    [
        (VERSION_2, {}, 16, AVAILABLE, 0),
        (VERSION_2, {"job/step/cpu.max": "max 100000", "job/step/memory.max": "max"}, 16, AVAILABLE, 0),
        (
            VERSION_2,
            {"job/step/cpu.max": "800 100", "job/cpu.max": "250 100", "memory.max": "5000"},
            3,
            5000,
            0,
        ),
        (
            VERSION_2,
            {"job/step/memory.events": "oom 7\noom_kill 2", "job/memory.events": "oom_kill 9"},
            16,
            AVAILABLE,
            2,
        ),
        (
            VERSION_1,
            {
                "cpu/job/cpu.cfs_quota_us": "-1",
                "cpu/job/cpu.cfs_period_us": "100",
                "memory/job/memory.limit_in_bytes": "9223372036854771712",
            },
            16,
            AVAILABLE,
            0,
        ),
        (
            VERSION_1,
            {
                "cpu/cpu.cfs_quota_us": "50",
                "cpu/cpu.cfs_period_us": "100",
                "memory/job/memory.limit_in_bytes": "6000",
            },
            1,
            6000,
            0,
        ),
        (
            VERSION_1,
            {
                "memory/memory.stat": "cache 1\nhierarchical_memory_limit 7000",
                "memory/memory.oom_control": "oom_kill_disable 0\noom_kill 1",
            },
            16,
            7000,
            1,
        ),
        (VERSION_1, {"memory/other/memory.limit_in_bytes": "1"}, 16, AVAILABLE, 0),
    ],
)
def test_the_tightest_limit_of_the_group_and_its_parents_counts(
    container, monkeypatch, groups, files, cores, memory, kills
):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(16)))
    write_files(
        machine.PROC, {"self/cgroup": groups, "meminfo": "MemTotal: 99000 kB\nMemAvailable: 9000 kB\n"}
    )
    write_files(machine.CGROUPS, files)
    assert (machine.cores(), machine.memory(), machine.out_of_memory_kills()) == (cores, memory, kills)


def test_the_probe_tells_which_of_the_callers_files_the_engine_sees(tmp_path):
    found = machine.probe({"in_compiler_cache": str(tmp_path), "in_cache_folder": str(tmp_path / "absent")})
    assert found["shares_cache"] and not found["reads_cache_folder"]
    assert 1 <= found["cores"] <= os.cpu_count() and found["memory"] > 0
