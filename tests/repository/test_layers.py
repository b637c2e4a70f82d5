import re

from support import ROOT

LAYERS = [
    ["base"],
    ["packaging", "sys", "binary"],
    ["model"],
    ["config", "wheel", "container", "github"],
    ["matrix", "source", "agent"],
    ["repair"],
    ["environment", "verify"],
    ["lint"],
    ["pipeline", "publish", "workflow", "adopt"],
    ["upstream"],
    ["cli"],
]
LAYER_OF = {folder: number for number, folders in enumerate(LAYERS) for folder in folders}


def test_a_folder_includes_only_itself_and_lower_layers():
    files = [
        (file, file.relative_to(top).parts[0])
        for top in (ROOT / "src", ROOT / "include/tebuild")
        for file in top.glob("*/**/*.?pp")
    ]
    assert files
    upward = [
        f"{file.relative_to(ROOT)} includes {used}/"
        for file, folder in files
        for used in re.findall(r'#include "tebuild/(\w+)/', file.read_text())
        if used != folder and LAYER_OF[used] >= LAYER_OF[folder]
    ]
    assert upward == []
