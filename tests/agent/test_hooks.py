"""The release file's own commands."""

import os

import pytest
from agent.protocol import Failure, Refusal
from support.agent_container import files_in

from agent import hooks


def test_commands_run_in_order_in_the_folder_and_stop_at_a_failure(tmp_path, sent):
    commands = [["sh", "-c", 'touch "$NAME"'], ["false"], ["touch", "never"]]
    with pytest.raises(Failure, match="`before_build` failed") as failure:
        hooks.run_commands("before_build", commands, tmp_path, {**os.environ, "NAME": "first"})
    assert files_in(tmp_path) == {"first"} and failure.value.report["fix"] == ""
    assert sent("progress") == ["before_build: sh", "before_build: false"]


@pytest.mark.parametrize(
    ("key", "program", "fix"),
    [
        ("before_build", "no-such-program", "`build_requires`"),
        ("test.command", "no-such-program", "list its package in `test.requires`"),
        ("test.command", "false", "no GPU"),
    ],
)
def test_the_fix_names_the_key_that_applies(tmp_path, key, program, fix):
    with pytest.raises(Failure) as failure:
        hooks.run_commands(key, [[program]], tmp_path, os.environ)
    assert fix in failure.value.report["fix"]


def after_build(folder, script):
    (folder / "a.whl").touch()
    return hooks.after_build([["sh", "-c", script]], folder, folder / "a.whl")


def test_after_build_may_replace_the_wheel(tmp_path):
    assert after_build(tmp_path, 'mv "$TEBUILD_BUILT_FILE" b.whl; touch notes.txt') == tmp_path / "b.whl"


@pytest.mark.parametrize(("script", "count"), [("rm a.whl", 0), ("cp a.whl b.whl", 2)])
def test_after_build_must_leave_one_wheel(tmp_path, script, count):
    with pytest.raises(Refusal, match=f"left {count} .whl files"):
        after_build(tmp_path, script)
