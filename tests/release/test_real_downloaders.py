"""`downloader` in the shipped files, on those projects' own sdists. Nothing is compiled."""

import signal
from pathlib import Path

import pytest
from support.engines import HOST
from support.real_projects import TRANSFORMER_ENGINE_VERSION, for_sm_100, transformer_engine

TAIL = "cxx11abiTRUE-cp312-cp312-linux_"
TE = f"NVIDIA/TransformerEngine/releases/download/v{TRANSFORMER_ENGINE_VERSION}/transformer_engine_torch-{TRANSFORMER_ENGINE_VERSION}+cu13torch2.11.0+cu130{TAIL}"
ROWS = {
    "transformer-engine": (transformer_engine("x86_64"), f"{TE}x86_64.whl"),
    "transformer-engine-gb200": (transformer_engine("aarch64"), f"{TE}aarch64.whl"),
    **{
        name: (
            for_sm_100(name, HOST),
            f"{repository}/releases/download/v{version}/{name.replace('-', '_')}-{version}+cu13torch2.11{TAIL}{HOST}.whl",
        )
        for name, repository, version in [
            ("flash-attn", "Dao-AILab/flash-attention", "2.8.3.post2"),
            ("mamba-ssm", "state-spaces/mamba", "2.3.2.post1"),
            ("causal-conv1d", "Dao-AILab/causal-conv1d", "1.7.0"),
        ]
    },
}


@pytest.mark.parametrize("name", ROWS)
def test_the_shipped_file_passes(podman, tmp_path, name):
    selection, address = ROWS[name]
    shown = ""
    with podman.start("wheel", *selection, "--out", tmp_path) as process:
        for line in process.stderr:
            shown += line
            if line.endswith(": build ...\n"):
                process.send_signal(signal.SIGINT)
    assert process.returncode == 130 and f"setup.py asks for https://github.com/{address}\n" in shown, shown


@pytest.mark.parametrize("name", ROWS)
def test_it_fails_with_another_asset(podman, tmp_path, name):
    (file, *options), address = ROWS[name]
    (tmp_path / file.name).write_text(file.read_text().replace("cxx11abi{", "cxx11_abi{"))
    *_, outcome = podman.wheel(tmp_path / file.name, *options, "--out", tmp_path / "out", code=1).values()
    asked = address.rpartition("/")[2]
    assert f"asks for {asked} " in outcome["message"]
    assert f"published as {asked.replace('cxx11abi', 'cxx11_abi')} " in outcome["message"]
    assert "==> build" not in Path(outcome["log"]).read_text()
