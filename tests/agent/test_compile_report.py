"""What the agent makes of the compiler wrapper's events."""

import json
import os

import pytest
from agent.build import compile_report
from agent.tasks.build import Compile
from support.compiler_wrapper import Wrapper


@pytest.fixture
def report(tmp_path):
    return compile_report.CompileReport(tmp_path / "events")


def add_events(report, *events):
    with report.events.open("a") as file:
        file.writelines(json.dumps(event) + "\n" for event in events)
    report.read()


def compiled(source, **fields):
    usual = {"hit": False, "uncached": "", "miss": "", "seconds": 1, "started": 0, "ended": 0}
    return {"event": "compiled", "source": source, **usual, **fields}


def test_the_wrappers_real_events_become_records_and_a_summary(tmp_path, capfd):
    wrapper = Wrapper(tmp_path)
    wrapper.write({"a.c": '#include "a.h"\n', "a.h": ""})
    (wrapper.state / "events.jsonl").touch()
    with compile_report.following(wrapper.state / "events.jsonl") as report:
        wrapper.run("gcc", "-c", "a.c")
        wrapper.write({"a.h": "int a;"})
        wrapper.run("gcc", "-c", "a.c")
        wrapper.run("gcc", "-S", "a.c")
    assert [each.keys() for each in report.compiles] == [Compile.__annotations__.keys()] * 3
    assert all(0 < each["started"] <= each["ended"] < 600 for each in report.compiles)
    assert capfd.readouterr().out.replace(f"{wrapper.project}/", "").splitlines()[-3:] == [
        "not cached, because the call does not turn one source into one object: a.c",
        "compiled, because its source, command, variables or toolchain are new: a.c",
        "compiled, because a.h changed: a.c",
    ]


def test_counts_are_sent_when_they_change_and_half_a_line_waits(report, sent):
    add_events(report, compiled("a", hit=True), compiled("b", seconds=4), compiled("c", uncached="why"))
    line = json.dumps(compiled("d")) + "\n"
    for half in (line[:20], line[20:]):
        with report.events.open("a") as file:
            file.write(half)
        report.read()
    counts = [
        {"done": 3, "cached": 2, "hits": 1, "seconds": 6},
        {"done": 4, "cached": 3, "hits": 1, "seconds": 7},
    ]
    assert sent("compiled") == counts
    assert [report.other_seconds(total) for total in (12, 2)] == [7, 0]


def test_a_wait_is_not_reported_again_at_once(report, sent):
    add_events(report, *[{"event": "waiting", "holders": "core has 2"}] * 2)
    assert sent("progress") == ["waiting for a job slot: core has 2"]


def test_a_change_of_gpu_targets_names_a_few_files(report):
    add_events(
        report, *({"event": "gpu-targets", "change": "80 -> 90", "sources": [name]} for name in "edcbaa")
    )
    assert report.gpu_target_changes() == ["80 -> 90: a, b, c and 2 more"]


def test_a_file_name_that_is_not_utf8_becomes_valid_text_everywhere(report):
    name = os.fsdecode(b"caf\xe9")
    add_events(
        report, compiled("a", uncached=name), {"event": "gpu-targets", "change": "x", "sources": [name]}
    )
    assert list(report.uncached) == [report.compiles[0]["uncached"]] == ["caf\ufffd"]
    assert report.gpu_target_changes() == ["x: caf\ufffd"]
