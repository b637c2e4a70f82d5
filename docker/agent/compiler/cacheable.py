"""The calls that are known, before they run, to give a result that the cache cannot keep."""

from __future__ import annotations

import os
import re

from .call import Call

# With these options, a compiler writes more than the object, or says something else each time. Observing a
# compile finds the rest, but a slice must know beforehand, and nvcc would write into a scratch folder.
OPTIONS = re.compile(
    r"-fprofile-(generate|arcs)|--?coverage|-ftest-coverage|-fmodules|-fdump-|-fstack-usage|-fcallgraph-info"
    r"|-fopt-info.*=|-fcompare-debug|-fsave-optimization-record|-fdiagnostics-format=.*file|-ftime-trace"
    r"|-fdevice-(time-trace|syntax-only)|-gsplit-dwarf|-save-temps|-aux-info"
    r"|-W[ap],(.*,)?(--?M|-a)|-X(assembler|preprocessor)=(--?M|-a)"
    r"|(-v|-keep|-clean|-time|-odir|-optf|-MJ)(=|$)|-arch=native"
)
# gcc looks for the profile beside its output, which for nvcc is in that scratch folder.
NVCC_OPTIONS = re.compile(rf"{OPTIONS.pattern}|-fprofile-use|-fauto-profile|-fbranch-probabilities")


def why_uncacheable(call: Call) -> str:
    if not call.compiles_one_file():
        return "the call does not turn one source into one object"
    if "/" in call.name and not call.has("-o"):
        return "it leaves the name of its output to a compiler that is not the row's"
    refused = NVCC_OPTIONS if call.is_nvcc else OPTIONS
    for option in call.host_options():
        if refused.match(f"{option.name}={option.value}" if option.value else option.name):
            return f"it is compiled with {option.name}"
    if not call.has_plain_output() or os.path.islink(call.output()):
        return f"its output is {call.output()}"
    if re.match(r"-$|/dev/(?!null$|shm/)|/proc/", listing := call.last("-MF")):
        return f"its dependencies go to {listing}"
    if "clang" in call.name and (call.makes_precompiled_header() or "-emit-pch" in call.values("-Xclang")):
        return "clang's precompiled headers hold the times of their files"
    variables = [name for name in ("DEPENDENCIES_OUTPUT", "SUNPRO_DEPENDENCIES") if name in call.env]
    return f"{variables[0]} is set" if variables else ""
