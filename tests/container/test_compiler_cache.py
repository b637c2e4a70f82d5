"""The compiler cache and the job slots in real builds. tests/agent has the many small cases."""

import fcntl
import itertools
import json
from pathlib import Path

import pytest
from support.edited_project import UNITS, EditedProject, library_in
from support.engines import FOREIGN, HOST
from support.projects import only, tiny_project


def test_rows_and_edits_never_get_a_stale_object(podman, tmp_path):
    project = EditedProject(tmp_path, seed=1)
    project.env["NVCC_APPEND_FLAGS"] = "-DAPPENDED={flavour}"
    project.write_release_file(flavour=[111, 222])
    outcomes = list(project.build(podman, "warm", "--parallel=1").values())
    assert [b"flavour 111" in library_in(each) for each in outcomes] == [True, False]
    assert [b"flavour 222" in library_in(each) for each in outcomes] == [False, True]
    assert int(outcomes[1]["manifest"]["usage"]["cache_hits"]) == len(UNITS) - 1

    # The kernel, which has -Xptxas -v, must be a hit in this step.
    project.set_variable("NVCC_APPEND_FLAGS", "-DAPPENDED=222")
    project.check_step(
        podman, [project.edit_shadow, project.edit_optional_header, project.edit_embedded_file]
    )
    for edits in itertools.islice(project.random_steps(), 2):
        project.check_step(podman, edits)


EVERY_COMPILER = """
for compiler in $COMPILERS; do
  env -i PATH="$PATH" $compiler -march=$MARCH -c named.cc -o /tmp/named.o
done
/opt/tebuild/plain-bin/gcc -march=$MARCH -c plain.cc -o /tmp/plain.o
python -c pass 2>&1 | (! grep .)
"""


@pytest.mark.parametrize(
    ("arch", "manylinux", "compilers"),
    [
        (HOST, None, f"gcc-12 /usr/bin/cc {HOST}-linux-gnu-gcc-12"),
        (FOREIGN, None, f"gcc {FOREIGN}-linux-gnu-gcc-12 /usr/bin/{FOREIGN}-linux-gnu-gcc"),
        (HOST, "2_28", "gcc cc $(grep -o /opt/tebuild/compilers/[^\\ ]*gcc /opt/tebuild/plain-bin/gcc)"),
    ],
    ids=["native", "cross", "a part"],
)
def test_every_compiler_of_the_container_is_wrapped(podman, tmp_path, arch, manylinux, compilers):
    march = "native" if arch == HOST else {"aarch64": "armv8-a", "x86_64": "x86-64"}[arch]
    script = f'COMPILERS="{compilers}" MARCH={march}\n{EVERY_COMPILER}'
    prelude = "import subprocess, sys\nif 'bdist_wheel' in sys.argv: subprocess.check_call(['sh', '-e', 'compile.sh'])"
    files = {"compile.sh": script, "named.cc": "int named;\n", "plain.cc": "int plain;\n"}
    wheel = {"test": {}, **({"manylinux": manylinux} if manylinux else {})}
    file = tiny_project(tmp_path / "project", files, row={"arch": arch}, prelude=prelude, wheel=wheel)
    outcome = only(
        podman.wheel(file, "--no-smoke-test", "--out", tmp_path / "out", "--cache", tmp_path / "cache")
    )
    usage = outcome["manifest"]["usage"]
    assert (usage["cache_hits"], usage["cache_misses"]) == ("2", "3")
    log = Path(outcome["file"]).with_name("build.log").read_text()
    assert "not cached" not in log and ("may crash on another CPU: named.cc [" in log) == (arch == HOST)


def test_a_wait_for_a_slot_is_shown_and_one_job_takes_any_free_slot(podman, tmp_path):
    file = tiny_project(tmp_path / "project", wheel={"test": {}, "env": {"CFLAGS": "-march=native"}})
    slots = tmp_path / "cache/ccache/slots"
    slots.mkdir(parents=True)
    # Another run holds every slot, as its wrapper would.
    held = [open(slots / str(number), "w") for number in range(512)]  # noqa: SIM115
    for slot in held:
        fcntl.flock(slot, fcntl.LOCK_EX)
        print(json.dumps(["other", "core-x", len(held), len(held), 0]), file=slot, flush=True)
    process = podman.start(
        "wheel", file, "--out", tmp_path / "out", "--cache", tmp_path / "cache", "--jobs=1"
    )
    try:
        assert any("waiting for a job slot: core-x of another run has 512" in line for line in process.stderr)
        held[-1].close()
        rest = process.stderr.read()
        assert process.wait() == 0, rest
    finally:
        for slot in held:
            slot.close()
    assert "compiled with -march=native" in rest and "answer.c" in rest
