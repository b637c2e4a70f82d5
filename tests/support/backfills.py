"""Plays a backfill: its own workflow, and then each run of the release's that it dispatched."""

import shlex

ON_MAIN = {"ref_name": "main", "event": {"repository": {"default_branch": "main"}}}
# A function of bash goes before any program of that name, so no real `gh` runs.
GH = {"BASH_FUNC_gh%%": '() { echo "gh-called: ${*@Q}"; }', "GITHUB_REF_NAME": "main"}


def dispatched_by(backfill):
    """Plays the workflow of a Runner after a push. Returns the inputs of each dispatch."""
    backfill.env |= GH
    assert "failure" not in backfill.play("push", **ON_MAIN).values(), backfill.log
    dispatches = []
    for line in backfill.log.splitlines():
        if line.startswith("gh-called: "):
            *command, _, tag, _, switch = shlex.split(line)[1:]
            where = ["--repo", backfill.github.repository, "--ref", "main"]
            assert command == ["workflow", "run", "wheels.yml", *where] and switch == "backfill=true"
            dispatches.append({"tag": tag.removeprefix("tag="), "backfill": True})
    return dispatches
