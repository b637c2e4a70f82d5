"""The compiler cache's files on their way to and from a remote engine."""

import os
import time

import pytest
from agent.build import cache_entries, toolchain
from support.agent_container import files_in
from support.compiler_wrapper import Wrapper
from support.projects import write_files

from agent import protocol

OLD, NEW = "a/b/" + "0" * 32, "inputs/ab/" + "1" * 32


@pytest.fixture
def wrapper(container):
    wrapper = Wrapper(container, ccache_env={"CCACHE_DIR": str(cache_entries.CACHE)})
    toolchain.WRAPPER_CONFIG.symlink_to(wrapper.state / "config.json")
    protocol.OUTPUT.mkdir()
    return wrapper


def test_exported_entries_give_hits_in_another_cache(wrapper, container):
    wrapper.write({"a.c": "int a;"})
    assert wrapper.compile("gcc", "-c", "a.c") == "miss"
    cache_entries.export_used(0)
    assert not any(name.endswith("stats") for name in files_in(cache_entries.EXPORTED))
    cache_entries.EXPORTED.rename(cache_entries.GIVEN)
    cache_entries.CACHE.rename(container / "first cache")
    cache_entries.take_given()
    assert cache_entries.MERGED.exists() and wrapper.compile("gcc", "-c", "a.c") == "hit"
    cache_entries.tidy()
    assert not cache_entries.MERGED.exists() and wrapper.compile("gcc", "-c", "a.c") == "hit"


def test_only_finished_entries_that_this_build_used_are_exported(wrapper):
    write_files(cache_entries.CACHE, dict.fromkeys([OLD, NEW, f"{OLD}.tmp", f"slots/{'2' * 32}"], ""))
    os.utime(cache_entries.CACHE / OLD, (0, 0))
    cache_entries.export_used(time.time() - 60)
    assert files_in(cache_entries.EXPORTED) == {NEW}


def test_a_given_entry_never_replaces_the_engines_own(wrapper):
    write_files(cache_entries.CACHE, {OLD: "own"})
    write_files(cache_entries.GIVEN, {OLD: "given"})
    cache_entries.take_given()
    assert (cache_entries.CACHE / OLD).read_text() == "own" and not cache_entries.MERGED.exists()


def test_a_list_of_inputs_that_no_build_uses_is_dropped(wrapper):
    write_files(cache_entries.CACHE, {NEW: "", "inputs/ab/unused": ""})
    os.utime(cache_entries.CACHE / "inputs/ab/unused", (0, 0))
    cache_entries.tidy()
    assert files_in(cache_entries.CACHE) == {NEW}
