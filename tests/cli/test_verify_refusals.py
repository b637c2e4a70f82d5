"""What pip or the loader refuses is an error in verify. Each case asks the real one too."""

import struct

import pytest
from support.damage import (
    FOR_PIP,
    FOR_THE_LOADER,
    INFO,
    LIBRARY_SOURCE,
    MODULE,
    MODULE_SOURCE,
    PYTHON,
    TAGS,
    Wheel,
    missed_damage,
    real_install,
    segments_of,
)
from support.wheels import (
    ARCH,
    calls,
    compiled,
    defines,
    findings_of,
    library,
    linked_library,
    rules_of,
    write_wheel,
)

PLATFORM = f"manylinux_2_28_{ARCH}"
DT_DEBUG = 21


@pytest.mark.parametrize(("damages", "count"), [(FOR_PIP, 40), (FOR_THE_LOADER, 250)], ids=["pip", "loader"])
def test_random_damage_is_an_error_whenever_it_is_refused(damages, count):
    missed, refused = missed_damage(0, damages, count)
    assert missed == []
    assert all(refused[damage] > 0 for damage in damages)


@pytest.fixture(scope="module")
def pip_refusal():
    with real_install() as refusal_of:
        yield refusal_of


@pytest.fixture(scope="module")
def import_refusal():
    with real_install("p._c") as refusal_of:
        yield refusal_of


def errors_of(wheel):
    return {finding["rule"] for finding in findings_of(wheel, severity="error")}


def edit(name, old, new):
    def change(wheel):
        assert old in wheel.members[f"{INFO}/{name}"]
        wheel.members[f"{INFO}/{name}"] = wheel.members[f"{INFO}/{name}"].replace(old, new)

    return change


def retag(tags):
    def change(wheel):
        wheel.name = wheel.name.replace(TAGS, tags)
        edit("WHEEL", TAGS.encode(), tags.encode())(wheel)

    return change


def rename(old, new):
    return lambda wheel: setattr(wheel, "name", wheel.name.replace(old, new))


def add(path):
    return lambda wheel: wheel.members.update({path: b""})


@pytest.mark.parametrize(
    ("change", "rule"),
    [
        (rename("my_p", "my__p"), "file-name"),
        (rename("1.0", "1.0+a+b"), "file-name"),
        (retag(f"{PYTHON}-{PYTHON}-manylinux_2_4_{ARCH}"), "unsupported-tag"),
        (edit("METADATA", b">=3.9,<4", b"<3.9"), "requires-python"),
        (edit("METADATA", b"The description", b"Caf\xe9"), "bad-metadata"),
        (edit("METADATA", b"Name:", b"a second line\nName:"), "bad-metadata"),
        (edit("METADATA", b"Metadata-Version", b"\xef\xbb\xbfMetadata-Version"), "bad-metadata"),
        (edit("METADATA", b"my-p", b"my-p "), "bad-metadata"),
        (edit("METADATA", b"os_name ==", b"os_name ~="), "bad-requirement"),
        (edit("METADATA", b"os_name", b"'posix'"), "bad-requirement"),
        (edit("METADATA", b"extra ==", b"extras =="), "bad-requirement"),
        (edit("WHEEL", b"1.0", b"1.x"), "wheel-file"),
        (edit("entry_points.txt", b"cli:main", b"cli"), "bad-metadata"),
        (edit("entry_points.txt", b"run-p", b"../run-p"), "bad-metadata"),
        (edit("entry_points.txt", b"one = p", b"one"), "bad-metadata"),
        (lambda wheel: setattr(wheel, "record", lambda text: text + "\n"), "record"),
        (add("my_p-1.0.data/lib/x"), "install-path"),
        (add("weights.data"), "install-path"),
        (add("my_p-1.0.data/platlib/p/__init__.py/x"), "install-path"),
        (add("p/" + "x" * 256), "install-path"),
        (add("other.dist-info"), "dist-info"),
    ],
)
def test_what_pip_refuses(tmp_path, pip_refusal, change, rule):
    wheel = Wheel()
    change(wheel)
    path = wheel.write(tmp_path)
    assert pip_refusal(path)
    assert rule in errors_of(path)


@pytest.mark.parametrize(
    "change",
    [
        edit("METADATA", b">=3.9,<4", b">=3.9.1,!=3.11.0"),
        edit("METADATA", b"\n\nThe", b"\nLicense: two\nlines\n\nThe"),
        edit("METADATA", b"\n", b"\r\n"),
        edit("METADATA", b"python_version >=", b"python_version ~="),
        edit("entry_points.txt", b"one = p", b"# a comment"),
        add("my_p-1.0.data/headers/p.h"),
        add("p/weights.data"),
    ],
)
def test_what_pip_accepts(tmp_path, pip_refusal, change):
    wheel = Wheel()
    change(wheel)
    path = wheel.write(tmp_path)
    assert (pip_refusal(path), findings_of(path)) == ("", [])


@pytest.mark.parametrize(
    ("offset", "value"), [(6, 64), (8, 0x20), (10, 93)], ids=["version", "flag", "method"]
)
def test_a_zip_that_python_cannot_unpack(tmp_path, pip_refusal, offset, value):
    path = Wheel().write(tmp_path)
    data = bytearray(path.read_bytes())
    struct.pack_into("<H", data, data.rindex(b"my_p-1.0.data/scripts/tool") - 46 + offset, value)
    path.write_bytes(data)
    assert pip_refusal(path)
    assert errors_of(path) == {"bad-zip"}


@pytest.mark.parametrize(
    ("tags", "is_supported"),
    [
        (f"cp313t-cp313t-{PLATFORM}", False),
        (f"cp312-cp312t-{PLATFORM}", False),
        (f"cp312-cp311-{PLATFORM}", False),
        (f"py3-abi3-{PLATFORM}", False),
        ("cp312-cp312-any", False),
        ("py3-none-manylinux2010_aarch64", False),
        ("py3-none-manylinux_2_28_arm64", False),
        (f"cp313-cp313t-{PLATFORM}", True),
        (f"cp37-cp37m-{PLATFORM}", True),
        (f"pp311-pypy311_pp73-{PLATFORM}", True),
        ("cp312-none-any", True),
        ("py38-none-musllinux_1_2_aarch64", True),
    ],
)
def test_tags_that_no_python_has(tmp_path, tags, is_supported):
    assert rules_of(write_wheel(tmp_path, tags=tags)) == ([] if is_supported else ["error unsupported-tag"])


@pytest.mark.parametrize(
    ("requires", "is_met"),
    [
        (["q>=2,<2"], False),
        (["q==1.*", "q>=2; os_name == 'posix'"], False),
        (["p[a]>=2"], False),
        (["q>1,<1.0.1"], True),
        (["q>=1,!=1.*"], True),
        (["q<2; python_version < '3.12'", "q>=2; python_version >= '3.12'"], True),
        (["p[a]>=1"], True),
    ],
)
def test_requirements_that_nothing_can_meet(tmp_path, requires, is_met):
    wheel = write_wheel(tmp_path, tags=f"py3-none-{PLATFORM}", requires=requires)
    assert rules_of(wheel) == ([] if is_met else ["error bad-requirement"])


def with_last_load(elf, field, change):
    """`field` is the offset of a number in the entry of the last LOAD segment."""
    at = [at for at, kind in segments_of(elf) if kind == 1][-1] + field
    return elf[:at] + struct.pack("<Q", change(*struct.unpack_from("<Q", elf, at))) + elf[at + 8 :]


def misaligned(elf):
    """The last LOAD segment keeps its contents, at an offset that disagrees with its address, as strip may leave it."""
    [(at, _)] = [each for each in segments_of(elf) if each[1] == 1][-1:]
    start, _, _, size = struct.unpack_from("<4Q", elf, at + 8)
    moved = len(elf) + (start + 8 - len(elf)) % 4096
    return with_last_load(elf, 8, lambda _: moved).ljust(moved, b"\0") + elf[start : start + size]


def provider(*flags, more=""):
    return library(LIBRARY_SOURCE + more, *flags, soname="libq.so")


def module(*flags, more="", rpath="$ORIGIN"):
    return linked_library(
        MODULE_SOURCE + more, ("libq.so", provider()), flags=(f"-Wl,-rpath,{rpath}", *flags)
    )


def linked_by_gcc(source):
    return compiled(source, "-shared", "-fPIC", "-Wl,-soname,libq.so", compiler="gcc")


def with_stale_versions():
    """The first NEEDED entry becomes one that the loader ignores, as if patchelf had removed it."""
    versioned = library(defines("f"), "-Wl,--default-symver", soname="libv.so")
    libraries = (("libv.so", versioned), ("libq.so", provider()))
    elf = linked_library(MODULE_SOURCE + calls("f"), *libraries, flags=("-Wl,-rpath,$ORIGIN",))
    [dynamic] = [struct.unpack_from("<Q", elf, at + 8)[0] for at, kind in segments_of(elf) if kind == 2]
    return elf[:dynamic] + struct.pack("<Q", DT_DEBUG) + elf[dynamic + 8 :]


def with_tls(size):
    more = f"static thread_local char buffer[{size}]; char* get() {{ return buffer; }}"
    return module("-ftls-model=initial-exec", more=more)


@pytest.mark.parametrize(
    ("path", "make", "rule", "words"),
    [
        ("p/libq.so", lambda: with_last_load(provider(), 8, lambda at: at + 8), "bad-elf", "is misaligned"),
        ("p/libq.so", lambda: misaligned(provider()), "unloadable", "is misaligned"),
        ("p/libq.so", lambda: provider()[:7] + b"\x09" + provider()[8:], "unloadable", "another operating system"),
        ("p/libq.so", lambda: provider("-Wl,-z,nodlopen"), "unloadable", "dlopen refuses it"),
        ("p/libq.so", lambda: compiled(LIBRARY_SOURCE + "int main() {}", "-rdynamic"), "unloadable", "a program"),
        ("p/libq.so", lambda: b"INPUT(libq.so.1)", "not-a-binary", "is not an ELF file"),
        ("p/libq.so", lambda: linked_by_gcc(LIBRARY_SOURCE + "int* f() { return new int; }"), "undefined-symbol", "libstdc++"),
        ("p/libq.so", lambda: provider(more='extern "C" void __m_MOD_f(); void g() { __m_MOD_f(); }'), "undefined-symbol", "__m_MOD_f"),
        (MODULE, lambda: module(more=calls("cudaMalloc")), "undefined-symbol", "is not linked to libcudart"),
        (MODULE, with_stale_versions, "unloadable", "asks for versions of libv.so"),
        (MODULE, lambda: with_tls(4000), "unloadable", "static TLS"),
        (MODULE, lambda: module(rpath="$ORIGIN/lib"), "load-failure", "no code of the wheel does that"),
        (MODULE, lambda: module(rpath="/project/build"), "rpath", "no other way to find libq.so"),
    ],
)  # fmt: skip
def test_what_the_loader_refuses(tmp_path, import_refusal, path, make, rule, words):
    wheel = Wheel()
    wheel.members[path] = make()
    made = wheel.write(tmp_path)
    assert import_refusal(made)
    assert any(
        each["rule"] == rule and words in each["message"] for each in findings_of(made, severity="error")
    )


@pytest.mark.parametrize(
    ("members", "expected"),
    [
        (lambda: {MODULE: with_tls(100)}, []),
        (lambda: {"p/libq.so": provider("-fuse-ld=gold", "-Wl,-z,now")}, []),
        (lambda: {"p/libq.so": linked_by_gcc(LIBRARY_SOURCE)}, []),
        (lambda: {MODULE: module(rpath="/project/build:$ORIGIN")}, ["warning rpath"]),
        (
            lambda: {
                MODULE: module(rpath="/project/build"),
                "p/__init__.py": b"import ctypes\nctypes.CDLL(__path__[0] + '/libq.so')",
            },
            ["warning rpath", "warning library-path"],
        ),
    ],
)
def test_what_the_loader_accepts(tmp_path, import_refusal, members, expected):
    wheel = Wheel()
    wheel.members.update(members())
    made = wheel.write(tmp_path)
    assert (import_refusal(made), rules_of(made)) == ("", expected)


def test_an_alignment_that_only_an_older_glibc_refuses(tmp_path):
    """patchelf and strip leave offsets that agree with the addresses within a page, but not within p_align."""
    files = {"p/libq.so": with_last_load(library(), 48, lambda _: 0x200000)}

    def rules(platform):
        return rules_of(write_wheel(tmp_path, files, tags=f"py3-none-{platform}_{ARCH}"))

    assert rules("manylinux_2_34") == ["error unloadable"]
    assert (rules("manylinux_2_35"), rules("linux")) == ([], ["warning unloadable"])


@pytest.mark.parametrize("rpath", ["", "-Wl,-rpath,$ORIGIN"])
def test_python_code_cannot_load_a_library_for_a_program(tmp_path, rpath):
    (tmp_path / "libk.so").write_bytes(
        compiled('extern "C" int k() { return 0; }', "-shared", "-fPIC", "-Wl,-soname,libk.so")
    )
    flags = ["-Wl,--no-as-needed", str(tmp_path / "libk.so"), *rpath.split()]
    files = {"p/libk.so": (tmp_path / "libk.so").read_bytes(), "p/tool": compiled("int main() {}", *flags)}
    wheel = write_wheel(tmp_path, files | {"p/__init__.py": "import ctypes; ctypes.CDLL('libk.so')"})
    assert ("error load-failure" in rules_of(wheel)) == (not rpath)


@pytest.mark.parametrize("folder", ["", "../gone/"])
def test_a_needed_path_from_origin_must_lead_to_the_library(tmp_path, folder):
    (tmp_path / "libk.so").write_bytes(
        compiled("int k;", "-shared", "-fPIC", f"-Wl,-soname,$ORIGIN/{folder}libk.so")
    )
    user = compiled("int m;", "-shared", "-fPIC", "-Wl,--no-as-needed", str(tmp_path / "libk.so"))
    wheel = write_wheel(tmp_path, {"p/libk.so": (tmp_path / "libk.so").read_bytes(), "p/libm2.so": user})
    assert ("error needed-path" in rules_of(wheel)) == bool(folder)
