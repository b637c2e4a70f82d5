"""Which compiles a slice owns, what it defers, and which failures are its own."""

import pytest
from agent.build import compile_report, slices, toolchain
from agent.compiler import share, stand_ins
from agent.compiler.call import Call
from agent.compiler.config import Config
from agent.protocol import Failure, Refusal
from agent.tasks.build import SliceRequest
from support.agent_container import record
from support.compiler_wrapper import Wrapper


def compile_of(source, output):
    return Call("gcc", ["-c", f"/project/{source}", "-o", f"/project/{output}"], {})


@pytest.fixture
def wrapper(container):
    return Wrapper(toolchain.WRAPPER_STATE.parent, toolchain.WRAPPER_STATE.name)


@pytest.mark.parametrize(
    ("path", "name"),
    [
        ("/project/src/a.cu", "src/a.cu"),
        ("/project/build/temp.linux-x86_64-cpython-313t/a.o", "build/temp.linux-x86_64-cpython-*/a.o"),
        ("/project/build/cp312-abi3/a.o", "build/cp*-abi3/a.o"),
        ("/tmp/tmpab12cd_4.build-temp/a.o", "/tmp/*.build-temp/a.o"),
        ("/project/.mesonpy-ab12cd34/a.c", "*/a.c"),
        ("/project/caf\udce9.c", "caf\ufffd.c"),
    ],
)
def test_a_files_name_is_the_same_in_every_build(path, name):
    assert share.source_name(path) == name


def test_the_table_decides_by_compile_then_by_source_and_every_compile_has_one_owner(wrapper):
    calls = [compile_of("a.c", "1.o"), compile_of("b.c", "1.o"), compile_of("a.c", "2.o")]
    calls += [compile_of("b.c", "renamed.o"), compile_of("new.c", "1.o")]
    names = list(map(share.compile_name, calls))
    owned = []
    for number in (1, 2):
        slices.write_share(record(SliceRequest, number=number, count=2, shares=[names[:1], names[1:3]]))
        ours = share.read_share(Config(**wrapper.config))
        owned.append(list(map(ours.owns, calls)))
    assert owned[0][:4] == [True, False, False, False] and owned[1] == [not each for each in owned[0]]
    assert list(map(ours.rank, calls[1:])) == [1, 2, 1, 0]


def test_a_slice_removes_its_stand_ins_but_not_what_replaced_one(wrapper):
    wrapper.be_slice(0, 1, {})
    wrapper.write({"a.c": "", "b.c": ""})
    for words in (
        ["-c", "a.c"],
        ["-c", "b.c"],
        ["-shared", "a.o", "-o", "a.so"],
        ["-c", "a.c", "-o", "/dev/null"],
    ):
        wrapper.run("gcc", *words)
    assert len(wrapper.events("deferred")) == 2
    wrapper.write({"b.o": "real"})
    slices.remove_stand_ins()
    assert sorted(path.name for path in wrapper.project.iterdir()) == ["a.c", "b.c", "b.o"]


def test_a_stand_in_is_found_across_the_pieces_that_a_file_is_read_in(tmp_path):
    name = "a" * stand_ins.NAME_LENGTH
    (tmp_path / "library").write_bytes(bytes((1 << 20) - 30) + f"{stand_ins.SIGNATURE}{name}".encode())
    assert stand_ins.name_of(str(tmp_path / "library")) == name


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("gcc", ["-Wl,-soname,a.so,--gc-sections", "-Xlinker", "-rpath=/x", "-Wl,--enable-new-dtags"]),
        ("nvcc", ["-Xlinker", "-soname,a.so", "-Xcompiler", "-fPIC -Wl\\,-rpath=/x\\,--enable-new-dtags"]),
    ],
)
def test_a_stand_in_keeps_the_linker_options_that_build_systems_look_for(name, words):
    kept = stand_ins.kept_linker_words(Call(name, words, {}))
    assert list(kept) == ["-soname", "a.so", "-rpath=/x", "--enable-new-dtags"]


@pytest.mark.parametrize(
    ("facts", "would_fail"),
    [
        ("", True),
        ("deferred", False),
        ("deferred refused", True),
        ("deferred memory_kills", True),
        ("deferred compile_error", True),
        ("deferred missing_header", True),
        ("lacks_needs", False),
        ("lacks_needs missing_header", False),
        ("lacks_needs compile_error", True),
        ("lacks_needs missing_requirements", True),
    ],
)
def test_a_slice_fails_only_where_a_whole_build_would(container, facts, would_fail):
    failure = Refusal("") if "refused" in facts else Failure("")
    failure.report["memory_kills"] = int("memory_kills" in facts)
    failure.report["missing_requirements"] = ["ninja"] if "missing_requirements" in facts else []
    compiles = compile_report.CompileReport(toolchain.WRAPPER_EVENTS)
    if "compile_error" in facts or "missing_header" in facts:
        compiles.take({"event": "failed", "missing_header": "missing_header" in facts})
    if "deferred" in facts:
        slices.STAND_INS.mkdir(parents=True)
    assert slices.would_fail_unsliced(failure, compiles, "lacks_needs" in facts) == would_fail
