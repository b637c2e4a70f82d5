"""A damaged cache gives a miss, and a warm build equals a cold one after random edits. No container."""

import itertools
import random

import pytest
from support.cache_damage import DAMAGES, cache_files
from support.compiler_wrapper import Wrapper
from support.edited_project import UNITS, EditedProject
from support.object_store import object_store

SOURCES = {f"{name}.c": f'#include "{name}.h"\n' for name in "ab"}
HEADERS = {f"{name}.h": f'const char* word = "word of {name}";\n' for name in "ab"}


def build(wrapper):
    results = [wrapper.compile("gcc", "-c", source) for source in SOURCES]
    assert all(f"word of {name}".encode() in wrapper.read(f"{name}.o") for name in "ab")
    return results


@pytest.mark.parametrize("kind", ["lists", "entries"])
def test_a_damaged_or_misplaced_file_is_a_miss_and_is_then_replaced(tmp_path, kind):
    wrapper = Wrapper(tmp_path)
    wrapper.write(SOURCES | HEADERS)
    assert [build(wrapper), build(wrapper)] == [["miss"] * 2, ["hit"] * 2]
    for damage in DAMAGES:
        first, second = (
            each for each in cache_files(tmp_path / "cache") if ("inputs" in each.parts) == (kind == "lists")
        )
        damage(first, second, random.Random(1))
        assert build(wrapper).count("miss") == (2 if damage.__name__ == "swap" else 1), damage
        assert build(wrapper) == ["hit"] * 2


def test_remote_storage_that_answers_with_another_keys_entry_gives_a_miss(tmp_path):
    wrapper = Wrapper(tmp_path)
    wrapper.write(SOURCES | HEADERS)
    with object_store() as store:

        def build_on_new_runner(name):
            wrapper.configure(
                ccache_env={"CCACHE_DIR": str(tmp_path / name), "CCACHE_REMOTE_STORAGE": store.url}
            )
            return build(wrapper)

        assert [build_on_new_runner(name) for name in ("first", "sound")] == [["miss"] * 2, ["hit"] * 2]
        sound = dict(store.objects)
        for one, other in itertools.combinations(sound, 2):
            store.objects = sound | {one: sound[other], other: sound[one]}
            assert "miss" in build_on_new_runner(f"{one}-{other}".replace("/", ""))


def test_remote_storage_keeps_every_list_of_one_command(tmp_path):
    wrapper = Wrapper(tmp_path)
    wrapper.write({"a.c": '#include "either.h"\n', **HEADERS})
    results = []
    with object_store() as store:
        for runner, name in enumerate("abab"):
            wrapper.configure(
                ccache_env={"CCACHE_DIR": f"{tmp_path}/{runner}", "CCACHE_REMOTE_STORAGE": store.url}
            )
            wrapper.write({"either.h": f'#include "{name}.h"\n'})
            results.append(wrapper.compile("gcc", "-c", "a.c"))
            assert f"word of {name}".encode() in wrapper.read("a.o")
    assert results == ["miss", "miss", "hit", "hit"]


def test_warm_objects_equal_the_plain_compilers_after_every_random_edit(tmp_path):
    project = EditedProject(tmp_path, seed=1)
    warm = Wrapper(tmp_path, ccache_env={"CCACHE_DIR": str(tmp_path / "warm/cache")})
    for edits in [[], *itertools.islice(project.random_steps(), 20)]:
        project.check_objects(warm, edits, [unit for unit in UNITS if unit.endswith(".cpp")])
