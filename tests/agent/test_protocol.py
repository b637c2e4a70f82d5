"""How the agent starts a task, and what it sends back."""

import json
import os
import subprocess
import sys

import pytest
from support import ROOT

from agent import protocol

START = """
import pathlib, runpy, sys, agent, agent.protocol
agent.__path__.append(sys.argv[1])
agent.protocol.TASK_FOLDER = pathlib.Path(sys.argv[1])
runpy.run_module("agent", run_name="__main__")
"""


def run_task(folder, body):
    """Returns the exit code, and the last line's message or else the last line of the traceback."""
    (folder / "sample.py").write_text(f"from .protocol import *\ndef task(request):\n    {body}\n")
    (folder / "task.json").write_text(json.dumps({"task": "sample.task", "request": {"number": 2}}))
    done = subprocess.run(
        [sys.executable, "-S", "-c", START, folder], cwd=ROOT / "docker", capture_output=True
    )
    if not done.stdout:
        return done.returncode, done.stderr.splitlines()[-1]
    return done.returncode, json.loads(done.stdout.splitlines()[-1].removeprefix(b"##tebuild "))


def test_a_task_gets_its_request_and_its_result_is_sent(tmp_path):
    assert run_task(tmp_path, "return {'twice': request['number'] * 2}") == (0, {"result": {"twice": 4}})


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("raise Refusal('no', 'ask again')", {"message": "no", "fix": "ask again", "refused": True}),
        (
            "run(['sh', '-c', 'exit 3'], 'the step')",
            {"message": "the step failed", "status": 3, "refused": False},
        ),
        ("open('absent')", {"message": "[Errno 2] No such file or directory: 'absent'", "refused": False}),
    ],
)
def test_a_failure_is_sent_as_a_report(tmp_path, body, expected):
    code, message = run_task(tmp_path, body)
    assert code == 1 and expected.items() <= message["failure"].items()


def test_a_bug_in_the_agent_keeps_its_traceback(tmp_path):
    assert run_task(tmp_path, "request['absent']") == (1, b"KeyError: 'absent'")


def test_a_file_name_that_is_not_utf8_is_sent_as_valid_text(sent):
    name = os.fsdecode(b"caf\xe9-" + "é😀".encode())
    protocol.send("result", {name: [name]})
    assert sent("result") == [{"caf\ufffd-é😀": ["caf\ufffd-é😀"]}]


def test_no_argument_of_a_logged_command_can_pass_for_a_message(sent):
    protocol.run(["true", '\n##tebuild {"result": {}}\n'], "nothing")
    assert sent("result") == []


def test_a_script_keeps_its_words_and_does_not_write_through_a_link(tmp_path):
    (tmp_path / "original").write_text("a part's file")
    (tmp_path / "script").symlink_to("original")
    protocol.write_script(tmp_path / "script", ["printf", "%s|", "$HOME 'x'"])
    assert protocol.output_of(tmp_path / "script", "a b") == "$HOME 'x'|a b|"
    assert (tmp_path / "original").read_text() == "a part's file"
