"""Today's output still contains everything that the releases printed."""

import json

import pytest
from support.compatibility import OBSERVERS, RECORDED, RELEASES, assert_still_holds, needs_x86_64

MACHINE_DEPENDENT = ("plans", "wheels")


def in_any_order(name, found):
    """The order of a plan follows from what waits for what, and is no promise."""
    if name != "plans":
        return found
    return {
        file: {plan["id"]: plan for plan in plans} if isinstance(plans, list) else plans
        for file, plans in found.items()
    }


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[needs_x86_64] * (name in MACHINE_DEPENDENT)) for name in OBSERVERS]
)
def test_output_matches_the_recording(name, tmp_path):
    today = in_any_order(name, OBSERVERS[name](tmp_path))
    for commit in RELEASES:
        recorded = json.loads((RECORDED / commit / f"{name}.json").read_text())
        assert_still_holds(in_any_order(name, recorded), today, f"{commit} {name}")


@pytest.mark.parametrize(
    "today",
    [
        {"rows": [{"id": "a"}]},
        {"rows": [{"id": "b"}], "at_least": {"flags": ["-a"]}},
        {"rows": [{"id": "a"}, {"id": "b"}], "at_least": {"flags": ["-a"]}},
        {"rows": [{"id": "a"}], "at_least": {"flags": ["-b"]}},
    ],
)
def test_the_comparison_allows_additions_and_nothing_else(today):
    recorded = {"rows": [{"id": "a"}], "at_least": {"flags": ["-a"]}}
    assert_still_holds(recorded, {"rows": [{"id": "a", "new": 1}], "at_least": {"flags": ["-b", "-a"]}}, "")
    with pytest.raises(AssertionError):
        assert_still_holds(recorded, today, "")
