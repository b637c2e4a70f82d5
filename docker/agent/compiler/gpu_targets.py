"""Makes an nvcc call compile for the row's GPUs."""

from __future__ import annotations

import re
from typing import NamedTuple

from .call import Call, Option

GPU_OPTIONS = ("-gencode", "-arch", "-code")
# With these options nvcc takes one GPU target only, and the project chooses it.
ONE_TARGET_OPTIONS = ("-E", "-M", "-MM", "-ptx", "-cubin", "-optix-ir", "-ltoir")


class GpuTarget(NamedTuple):
    number: int
    suffix: str  # "a" for this GPU only, "f" for it and the later ones of its family

    def __str__(self) -> str:
        return f"{self.number}{self.suffix}"

    def gencode(self) -> str:
        return f"arch=compute_{self},code=sm_{self}"

    def ptx_gencode(self) -> str:
        return f"arch=compute_{self},code=compute_{self}"

    def family(self) -> int:
        return self.number // 10


def targets_in(text: str) -> set[GpuTarget]:
    return {GpuTarget(int(number), suffix) for number, suffix in re.findall(r"(\d+)([af]?)", text)}


def gpu_options(call: Call) -> list[Option]:
    return [option for option in call.options if option.name in GPU_OPTIONS]


def own_targets(options: list[Option]) -> set[GpuTarget]:
    """The GPU targets that the options make code for: in `arch=compute_90,code=sm_90a`, that is 90a."""
    codes = [option.value.rpartition("code=")[2] for option in options if option.name != "-arch"]
    named = " ".join(codes or [option.value for option in options])
    return targets_in(" ".join(re.findall(r"(?:sm|compute|lto)_\w+", named)))


def count_targets(call: Call) -> int:
    """How many times nvcc generates GPU code for the call."""
    return max(len(own_targets(gpu_options(call))), 1) if call.is_nvcc else 0


def has_only_variants(own: set[GpuTarget]) -> bool:
    """A file with only variants uses instructions that a plain target, or another family, does not have."""
    return bool(own) and all(each.suffix for each in own)


def forced_for(wanted: GpuTarget, own: set[GpuTarget]) -> set[GpuTarget]:
    """What a file with the targets `own` is compiled for, so that it serves one target of the row."""
    variants = {each for each in own if each.suffix and each.family() == wanted.family()}
    same_gpu = {each for each in variants if each.number == wanted.number}
    earlier = {each.suffix for each in variants if each.number <= wanted.number}
    family = {GpuTarget(wanted.number, "f")} if "f" in earlier else set()
    if has_only_variants(own):
        return same_gpu or family or ({GpuTarget(wanted.number, "a")} if earlier else set())
    if family and wanted.suffix != "a":
        return same_gpu | family  # nvcc refuses sm_100 beside sm_100f
    # No later GPU runs sm_90 but not sm_90a. A B300, though, runs sm_100 and not sm_100a.
    if same_gpu and wanted.number == 90 and wanted not in own:
        return same_gpu
    return same_gpu | {wanted}


def add_gencodes(call: Call, gencodes: list[str]) -> None:
    call.add(*(f"-gencode={each}" for each in gencodes if each not in call.values("-gencode")))


def force(call: Call, row: set[GpuTarget], ptx: set[GpuTarget]) -> None:
    own = own_targets(gpu_options(call))
    # A file for none of the row's families stays as it is, since the link needs its symbols.
    if forced := {target for wanted in row for target in forced_for(wanted, own)}:
        call.remove(*GPU_OPTIONS)
        add_gencodes(call, [each.gencode() for each in sorted(forced)])
        if not has_only_variants(own):
            add_gencodes(call, [each.ptx_gencode() for each in sorted(ptx)])


def restore_families(call: Call, row: set[GpuTarget]) -> None:
    """TORCH_CUDA_ARCH_LIST has no spelling for 100f, so the build was told 100."""
    told = {GpuTarget(each.number, "") for each in row if each.suffix == "f"} - row
    removed = call.remove_if(lambda option: option.value in {each.gencode() for each in told})
    families = {GpuTarget(each.number, "f") for each in own_targets(removed)}
    add_gencodes(call, [each.gencode() for each in sorted(families)])


def describe(call: Call) -> str:
    named = ";".join(map(str, sorted(own_targets(gpu_options(call)))))
    return named or ";".join(call.values(*GPU_OPTIONS)) or "none"


def apply(call: Call, sm: list[str], ptx: list[str], force_gencode: bool) -> str:
    """Returns what changed, such as "80;90a -> 90a;100", or nothing."""
    row, with_ptx = targets_in(";".join(sm)), targets_in(";".join(ptx))
    if not row or not call.inputs() or call.has(*ONE_TARGET_OPTIONS):
        return ""
    before = describe(call)
    # A build has no GPU, so -arch=native would get nvcc's default.
    names_gpus = any(option.value != "native" for option in gpu_options(call))
    if force_gencode or not (names_gpus or call.is_probe()):
        force(call, row, with_ptx)
    else:
        restore_families(call, row)
        if not call.has("-dlto"):
            # Only the call's own targets get PTX, since its file may not compile for another.
            own = own_targets(gpu_options(call))
            add_gencodes(call, [each.ptx_gencode() for each in sorted(own & with_ptx)])
    return "" if describe(call) == before else f"{before} -> {describe(call)}"
