"""What a slice does with a call, before the wrapper would carry it out."""

from __future__ import annotations

import os
from typing import NoReturn

from . import caller, depfile, events, gpu_targets, stand_ins
from .call import Call
from .config import Config
from .make_real import make_real
from .share import Share, compile_name, is_trial, source_name


def make_inputs_real(call: Call, share: Share, config: Config) -> None:
    for path in stand_ins.among_inputs(call, share):
        make_real(path, share, config)


def run_real_program(path: str, argv: list[str], share: Share, config: Config) -> NoReturn:
    make_real(path, share, config)
    caller.become([*share.emulator, path, *argv[1:]], name="" if share.emulator else argv[0])


def defer_compile(call: Call, argv: list[str], is_cacheable: bool, share: Share, config: Config) -> bool:
    """No slice compiles what the cache would not keep. Every slice needs the precompiled headers."""
    if call.makes_precompiled_header() or is_trial(call) or (is_cacheable and share.owns(call)):
        return False
    source = call.sources()[0]
    if not os.path.isfile(source) or not call.has_plain_output():
        return False  # only the real compiler can write to a device, or report a missing file
    stand_ins.write_object(call, argv, call.output(), config)
    depfile.write_if_asked(call, [source])
    if is_cacheable:
        names = {
            "name": compile_name(call),
            "source": source_name(source),
            "compiler": os.path.basename(call.name),
        }
        sizes = {"size": os.path.getsize(source), "gpu_targets": gpu_targets.count_targets(call)}
        events.record(config, "deferred", **names, **sizes)
    return True
