"""Random damage to a sound wheel, and what real pip and the real loader make of it."""

import contextlib
import functools
import json
import random
import re
import struct
import subprocess
import sys
import sysconfig
import tempfile
import zipfile
from collections import Counter
from pathlib import Path

from packaging.specifiers import SpecifierSet
from packaging.tags import compatible_tags, cpython_tags
from packaging.utils import parse_wheel_filename

from .wheels import ARCH, add_member, findings_of, library, linked_library

PYTHON = f"cp3{sys.version_info.minor}"
TAGS = f"{PYTHON}-{PYTHON}-manylinux_2_28_{ARCH}"
INFO = "my_p-1.0.dist-info"
MODULE = "p/_c" + sysconfig.get_config_var("EXT_SUFFIX")
MODULE_SOURCE = """
extern "C" { void* PyModuleDef_Init(void*); int answer(); }
static struct { long head[5]; const char *name, *doc; long size, rest[5]; } definition = {{1}, "_c"};
static thread_local int calls = 1;
extern "C" void* PyInit__c() { calls += answer(); return PyModuleDef_Init(&definition); }
"""
LIBRARY_SOURCE = """
#include <cstdlib>
static int zeros[5000], base = std::atoi("42");
extern "C" int answer() { return base + zeros[4999]++; }
"""
TEXTS = {
    f"{INFO}/METADATA": """Metadata-Version: 2.1
Name: my-p
Version: 1.0
Summary: A sound wheel
Requires-Python: >=3.9,<4
Provides-Extra: x
Requires-Dist: numpy>=1.0,!=1.5.*; python_version >= "3.9"
Requires-Dist: a[b]~=2.1; os_name == 'posix' and extra == "x"

The description.
""",
    f"{INFO}/WHEEL": f"Wheel-Version: 1.0\nGenerator: tests\nRoot-Is-Purelib: false\nTag: {TAGS}\n",
    f"{INFO}/entry_points.txt": "[console_scripts]\nrun-p = p.cli:main [x]\n\n[p.plugins]\none = p\n",
    "my_p-1.0.data/scripts/tool": "#!python\n",
    "p/__init__.py": "",
}
CHARACTERS = [*"\n\r\t :;,.=<>~!*+-_/\\[]()\"'#@0139aAxt\0\f", "\r\n", "\n\n", "..", "\u2028", "é", "\udcff"]
WORDS = [
    "extras",
    "platform_release",
    "os_name",
    "~=",
    "===",
    "in",
    "'1'",
    "3",
    "4",
    "none",
    "abi3",
    "any",
    "py3",
]
WORDS += ["cp313t", "cp39", "linux", "manylinux1", "data", "purelib", "dist-info", "Name", "From ", "x" * 256]


def sound_members():
    provider = library(LIBRARY_SOURCE, soname="libq.so")
    module = linked_library(MODULE_SOURCE, ("libq.so", provider), flags=("-Wl,-rpath,$ORIGIN,--as-needed",))
    return {**{path: text.encode() for path, text in TEXTS.items()}, "p/libq.so": provider, MODULE: module}


def garbled(rng, text, characters=CHARACTERS):
    """The text with a character or a word put in, taken out or replaced."""
    if rng.random() < 0.3:
        word = rng.choice(list(re.finditer(r"""[^\W_]+|[<>=~!]+|"[^"]*"|'[^']*'""", text)))
        return text[: word.start()] + rng.choice(["", *WORDS]) + text[word.end() :]
    at = rng.randrange(len(text) + 1)
    return text[:at] + rng.choice(["", *characters]) + text[at + rng.choice([0, 1]) :]


class Wheel:
    """Its RECORD is written last, so that a hash does not give every damage away."""

    def __init__(self):
        self.name, self.members, self.record = f"my_p-1.0-{TAGS}.whl", sound_members(), lambda text: text

    def write(self, folder):
        path = Path(folder, self.name)
        with zipfile.ZipFile(path, "w") as archive:
            rows = [add_member(archive, *member) for member in self.members.items()]
            text = (
                "".join(f'"{name}",{digest},{size}\n' for name, digest, size in rows) + f"{INFO}/RECORD,,\n"
            )
            archive.writestr(f"{INFO}/RECORD", self.record(text).encode(errors="surrogateescape"))
        return path


def damage_name(rng, wheel):
    """WHEEL gets the same tags, so that a mismatch does not give every damage away."""
    wheel.name = garbled(rng, wheel.name, "-_.+ 0139at!").replace("x" * 256, "x")
    named = "-".join(wheel.name.removesuffix(".whl").split("-")[-3:])
    wheel.members[f"{INFO}/WHEEL"] = wheel.members[f"{INFO}/WHEEL"].replace(TAGS.encode(), named.encode())
    return wheel.name


def damage_metadata(rng, wheel):
    name = rng.choice(["METADATA"] * 4 + ["entry_points.txt"] * 2 + ["WHEEL", "RECORD"])
    if name == "RECORD":
        at, more = rng.randrange(1, 30), rng.choice(CHARACTERS)
        wheel.record = lambda text: text[:-at] + more + text[-at:]
        return f"RECORD has {more!r} at {-at}"
    text = garbled(rng, TEXTS[f"{INFO}/{name}"])
    wheel.members[f"{INFO}/{name}"] = text.encode(errors="surrogateescape")
    return f"{name} is {text!r}"


def damage_path(rng, wheel):
    old = rng.choice(list(TEXTS))
    new = garbled(rng, old, "/._-x")
    wheel.members[new] = wheel.members.pop(old) if rng.random() < 0.5 else b""
    return f"{old} is also or instead {new}"


def fields_at(offset, widths):
    for width in widths:
        yield offset, width
        offset += width


def segments_of(elf):
    """The offset of each entry of the table of segments, with its type."""
    start, count = struct.unpack_from("<Q", elf, 32)[0], struct.unpack_from("<H", elf, 56)[0]
    return [(at, struct.unpack_from("<I", elf, at)[0]) for at in range(start, start + 56 * count, 56)]


def change_field(rng, wheel, fields_of):
    path = rng.choice([MODULE, "p/libq.so"])
    elf = bytearray(wheel.members[path])
    at, width = rng.choice(fields_of(elf))
    old = int.from_bytes(elf[at : at + width], "little")
    step = rng.choice([1, 8, 0x100, 0x1000, 0x10000])
    new = rng.choice([0, rng.randrange(8), old + step, old - step, old ^ 1 << rng.randrange(8 * width)])
    elf[at : at + width] = (new % 256**width).to_bytes(width, "little")
    wheel.members[path] = bytes(elf)
    return f"{path} has {new:#x} for {old:#x} at {at:#x}"


def damage_elf_header(rng, wheel):
    return change_field(rng, wheel, lambda _: list(fields_at(0, [1] * 16 + [2, 2, 4, 8, 8, 8, 4] + [2] * 6)))


def damage_segment(rng, wheel):
    widths = [4, 4, 8, 8, 8, 8, 8, 8]
    return change_field(
        rng, wheel, lambda elf: [f for at, _ in segments_of(elf) for f in fields_at(at, widths)]
    )


def damage_dynamic_entry(rng, wheel):
    def fields_of(elf):
        [dynamic] = [at for at, kind in segments_of(elf) if kind == 2]
        start, _, _, size = struct.unpack_from("<4Q", elf, dynamic + 8)
        return list(fields_at(start, [8] * (size // 8)))

    return change_field(rng, wheel, fields_of)


FOR_PIP = [damage_name, damage_metadata, damage_metadata, damage_metadata, damage_path]
FOR_THE_LOADER = [damage_elf_header, damage_segment, damage_segment, damage_dynamic_entry]


@contextlib.contextmanager
def real_install(module=None):
    """Yields a function that says why pip refuses a wheel or, given a module, why that is not imported."""
    argv = [sys.executable, "-P", Path(__file__).with_name("real_install.py"), *([module] if module else [])]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:

        def refusal_of(wheel):
            print(json.dumps(str(wheel)), file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())

        yield refusal_of


@functools.cache
def minors_taking(tag):
    """The minor versions of CPython 3 that take a tag on some Linux of this arch, according to `packaging`."""
    glibc = re.fullmatch(rf"manylinux_2_([1-9]\d*)_{ARCH}", tag.platform)
    if not (glibc and int(glibc[1]) >= 17) and tag.platform not in ("any", f"linux_{ARCH}"):
        return []
    platforms = [f"linux_{ARCH}" if tag.platform == "any" else tag.platform]
    return [
        minor
        for minor in range(50)
        if tag in cpython_tags((3, minor), [f"cp3{minor}", f"cp3{minor}t"][: 1 + (minor >= 13)], platforms)
        or tag in compatible_tags((3, minor), f"cp3{minor}", platforms)
    ]


def is_for_another_system(path, refusal):
    """Whether pip refuses the wheel only because this machine is not one that the wheel is for."""
    if not re.search("not a supported wheel|requires a different Python", refusal):
        return False
    metadata = zipfile.ZipFile(path).read(f"{INFO}/METADATA").decode()
    allowed = SpecifierSet(re.search(r"Requires-Python:(.*)", metadata)[1])
    minors = {minor for tag in parse_wheel_filename(path.name)[3] for minor in minors_taking(tag)}
    return any(f"3.{minor}.{patch}" in allowed for minor in minors for patch in range(100))


def is_beyond_the_headers(damage, refusal):
    """A dynamic entry that points at other bytes of the right segment, which are then run or read as a table."""
    return damage is damage_dynamic_entry and re.search(
        "^signal|undefined symbol|unexpected (PLT )?reloc", refusal
    )


def missed_damage(seed, damages, count):
    """The cases that pip or the loader refuses and `verify` passes, and how many of each damage were refused."""
    rng, missed, refused = random.Random(seed), [], Counter()
    module = "p._c" if damages is FOR_THE_LOADER else None
    with real_install(module) as refusal_of, tempfile.TemporaryDirectory() as folder:
        sound = Wheel().write(folder)
        assert (refusal_of(sound), findings_of(sound)) == ("", [])
        for _ in range(count):
            wheel, damage = Wheel(), rng.choice(damages)
            description = damage(rng, wheel)
            path = wheel.write(folder)
            refusal = refusal_of(path)
            if (
                refusal
                and not is_for_another_system(path, refusal)
                and not is_beyond_the_headers(damage, refusal)
            ):
                refused[damage] += 1
                if not findings_of(path, severity="error"):
                    missed.append(f"{description}: {refusal}")
            path.unlink()
    return missed, refused
