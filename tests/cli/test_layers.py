import re

from support import ROOT

LAYERS = [
    ["base"],
    ["model", "sys", "binary"],
    ["matrix", "wheel", "container", "github"],
    ["builder", "workflow", "release", "adopt"],
    ["cli"],
]
LAYER_OF = {folder: number for number, folders in enumerate(LAYERS) for folder in folders}


def test_a_folder_includes_only_itself_and_lower_layers():
    files = [*ROOT.glob("src/*/*.?pp"), *ROOT.glob("include/tebuild/*/*.hpp")]
    assert files
    upward = [
        f"{file.relative_to(ROOT)} includes {used}/"
        for file in files
        for used in re.findall(r'#include "tebuild/(\w+)/', file.read_text())
        if used != file.parent.name and LAYER_OF[used] >= LAYER_OF[file.parent.name]
    ]
    assert upward == []
