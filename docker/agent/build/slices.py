"""Runs the project's build as one slice, which compiles its share into the cache and keeps no wheel."""

from __future__ import annotations

import contextlib
import json
import os
import resource
from pathlib import Path

from .. import machine, source
from ..compiler import share, stand_ins
from ..protocol import Failure
from ..tasks.build import SliceRequest, SliceResult
from . import builder, cache_entries, compile_report, toolchain, wrapping

DISCARDED = Path("/tmp/discarded")
STAND_INS = toolchain.WRAPPER_STATE / "stand-ins"


def write_share(request: SliceRequest) -> float:
    """Tells the wrapper which compiles are this slice's, and returns the time by the file system's clock."""
    file = toolchain.WRAPPER_STATE / share.FILE_NAME
    file.touch()
    started = file.stat().st_ctime
    owners = {name: number for number, names in enumerate(request["shares"], 1) for name in names}
    own = request["shares"][request["number"] - 1] if request["shares"] else []
    ours = share.Share(
        number=request["number"],
        slices=request["count"],
        owners=share.with_sources(owners),
        ranks=share.with_sources({name: rank for rank, name in enumerate(own, 1)}),
        threads=share.with_sources(request["threads"]),
        started=started,
        wrapper=[str(wrapping.CLIENT)],
        emulator=[str(toolchain.PLAIN / "qemu")] if request["build"]["emulator"] else [],
    )
    file.write_text(json.dumps(ours._asdict()))
    return started


def remove_stand_ins() -> None:
    """A mounted build folder outlives the container, and make would take its stand-ins for up to date."""
    for file in STAND_INS.glob("*.json"):
        with contextlib.suppress(OSError):
            output = stand_ins.DeferredCall(*json.loads(file.read_text())).output
            if os.path.isfile(output) and stand_ins.name_of(output):
                os.unlink(output)


def would_fail_unsliced(failure: Failure, compiles: compile_report.CompileReport, lacks_needs: bool) -> bool:
    """Whether a whole build would fail too. If not, a stand-in or an unbuilt wheel may be the cause."""
    if failure.report["memory_kills"] or failure.report["refused"]:
        return True
    if any(not (lacks_needs and each["missing_header"]) for each in compiles.failures):
        return True
    return not STAND_INS.exists() and (not lacks_needs or bool(failure.report["missing_requirements"]))


def build_share(request: SliceRequest) -> SliceResult:
    folder = builder.set_up(request["build"])
    # A version may count commits, and the whole build checks it.
    if (source.PROJECT / ".git/shallow").exists():
        request["build"]["expected_version"] = ""
    started = write_share(request)
    stopped = False
    compiles = compile_report.CompileReport(toolchain.WRAPPER_EVENTS)
    try:
        with builder.removing_rehearsed_objects():
            backend = builder.start_backend(request["build"], folder)
            with compile_report.following(toolchain.WRAPPER_EVENTS) as compiles:
                backend.build(DISCARDED)
    except Failure as failure:
        failure.report["memory_kills"] = compiles.fatal_kills(machine.out_of_memory_kills())
        if would_fail_unsliced(failure, compiles, request["lacks_needs"]):
            raise
        stopped = True
    finally:
        remove_stand_ins()
    compile_report.write_list(compiles.deferred)
    if request["exports"]:
        cache_entries.export_used(started)
    return {
        "stopped": stopped,
        "compiled": compiles.done - compiles.hits,
        "cache_hits": compiles.hits,
        "deferred": len(compiles.deferred),
        "peak_memory": resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024,
    }
