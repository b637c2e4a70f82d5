"""`slices: auto` over a whole release, and the simulation that `--dry-run` ends with."""

import json
from collections import Counter

import pytest
from support import tebuild
from support.costs import GIB, file_cost, forecast, job_times, write_wheel_costs
from support.projects import tiny_project

ROW = {"cuda": "13.0", "sm": "90"}
GPUS = [{"when": {"sm": "100"}, "value": "new"}, {"value": "old"}]
JOB = job_times(start=90, tests=60)


@pytest.fixture
def release(tmp_path):
    """Writes a release whose wheels have these files, or no costs for None. Returns its file and its cache."""

    def write(costs, max_jobs=20, slices="auto", row=ROW, job=JOB):
        keys = {"needs": [], "local_version": "{gpus}", **({"slices": slices} if slices else {})}
        wheels = {name: {"package": name, **keys} for name in costs}
        sections = {"wheels": wheels, "derive": {"gpus": GPUS}, "workflow": {"max_jobs": max_jobs}}
        file = tiny_project(tmp_path / "project", row=row, **sections)
        for name in (name for name in costs if costs[name] is not None):
            write_wheel_costs(tmp_path / "cache", "tiny", name, costs[name], job)
        return file, tmp_path / "cache"

    return write


def equal_files(count, seconds, **more):
    return [file_cost(f"{number}.cu", seconds, **more) for number in range(count)]


def slices_by_wheel(planned):
    return {row.partition("-")[0]: count for row, count in planned["slices"].items()}


def test_the_jobs_are_shared_by_cost_and_the_times_add_up(release):
    planned = forecast(*release({"big": equal_files(360, 600), "small": equal_files(120, 600)}, max_jobs=8))
    assert slices_by_wheel(planned) == {"big": 6, "small": 2}
    # The plan, a slice with 15 files for each core, the last job and publishing.
    assert planned["elapsed_seconds"] == 30 + (120 + 15 * 600) + 180 + 60
    assert planned["runner_minutes"] == 1 + 8 * 152 + 2 * 3 + 1 + 1
    assert (planned["limit"], planned["guessed"]) == ("max_jobs", [])


def test_a_wheel_that_compiles_faster_than_a_job_starts_gets_no_slices(release):
    planned = forecast(*release({"small": equal_files(40, 10)}))
    assert planned["slices"] == {} and planned["elapsed_seconds"] == 30 + 180 + 100 + 60


def test_no_job_passes_the_timeout_even_if_slices_then_wait_their_turn(release):
    assert slices_by_wheel(forecast(*release({"big": equal_files(96, 3600)}, max_jobs=1)))["big"] == 6


def test_a_first_release_gives_more_jobs_to_the_row_with_more_gpus(release):
    file, cache = release({"ext": None}, max_jobs=12, row={**ROW, "sm": ["90", "80;90;100"]})
    planned = forecast(file, cache)
    assert sorted(planned["slices"].values()) == [3, 9] and planned["guessed"] == ["ext"]
    last_lines = tebuild("wheel", file, "--dry-run", "--cache", cache).stdout.splitlines()[-4:]
    assert [line.split()[0] for line in last_lines] == ["guessed", "elapsed", "runners", "limit"]


def test_the_workflow_gets_the_slices_that_the_dry_run_names_and_lists_files_once(release):
    file, cache = release({"known": equal_files(200, 600), "new": None}, row={**ROW, "sm": ["90", "100"]})
    jobs = ",".join(f"{kind}-{wheel}" for kind in ("list", "slices", "build") for wheel in ("known", "new"))
    matrices = json.loads(tebuild("matrix", file, "--plan", jobs, "--cache", cache).stdout)
    rows = [row["id"] for wheel in ("known", "new") for row in matrices[f"slices-{wheel}"]["include"]]
    assert Counter(rows) == forecast(file, cache)["slices"]
    assert "list-known" not in matrices and len(matrices["list-new"]["include"]) == 1


@pytest.mark.parametrize(
    "files, slices, kind, text",
    [
        (equal_files(8, 600), "", "chain", "set `slices: auto` for the wheel `ext`"),
        ([file_cost("long.cu", 7200), *equal_files(40, 60)], "auto", "chain", "long.cu alone takes 2 h"),
        (equal_files(16, 600, peak_memory=8 * GIB), 2, "memory", "the runners' memory"),
    ],
)
def test_the_limit_is_named(release, files, slices, kind, text):
    planned = forecast(*release({"ext": files}, slices=slices))
    assert planned["limit"] == kind and text in planned["limit_text"]


@pytest.mark.parametrize("value", [0, "many", -1, 10000])
def test_a_wrong_number_of_jobs_is_refused(release, value):
    refused = tebuild("validate", release({"ext": None}, max_jobs=value)[0], code=1)
    assert "is not a number of jobs" in refused.stdout + refused.stderr


@pytest.mark.parametrize("seconds, pythons", [(600, [1, 1, 2]), (60, [1, 1, 1])])
def test_a_slice_builds_another_python_only_for_files_that_are_worth_its_start(release, seconds, pythons):
    files = [file_cost("module.cpp", seconds, reads_python=True), *equal_files(12, 600)]
    file, cache = release({"ext": files}, slices=3, row={**ROW, "python": ["3.12", "3.13"]})
    rows = json.loads(tebuild("matrix", file, "--jobs=slices", "--cache", cache).stdout)["include"]
    assert sorted(len(row["_tebuild"]["ids"].split()) for row in rows) == pythons
