"""After repair, each binary reaches the library that it was linked with. Real linkers, patchelf and loader."""

import subprocess

import pytest
from agent.protocol import Failure, output_of
from support.library_graphs import check_graph
from support.linked_project import SITE, LinkedProject, answer_of, linking, task
from support.projects import write_files
from support.wheels import members_of

K = "-Wl,-soname,libk.so"
READS_ITSELF = """
#include <stdio.h>
unsigned k(void);
int main(void) {
  char last[8] = "", placed[8] = "";
  long offset;
  FILE* self = fopen("/proc/self/exe", "rb");
  fseek(self, -15, SEEK_END), fread(last, 1, 7, self), fread(&offset, 8, 1, self);
  fseek(self, offset, SEEK_SET), fread(placed, 1, 7, self);
  printf("%s %s %u", last, placed, k());
}
"""


@pytest.fixture
def project(tmp_path, monkeypatch):
    return LinkedProject(tmp_path, monkeypatch)


def two_variants(project, flags=K):
    """Two modules with the same bytes, each linked with a libk.so of its own."""
    for folder, value in ("avx2", 2), ("generic", 1):
        project.link(f"{folder}/libk.so", "k", value, flags=flags)
        project.link(f"{folder}/m.so", "answer", calls=["k"], flags=f"-L{folder} -lk")


def dynamic(file):
    return output_of("readelf", "--wide", "--dynamic", file)


@pytest.mark.parametrize("seed", [0, 1, 2, 3, 187])
def test_a_random_graph_gives_the_same_answers_after_repair(seed, tmp_path, monkeypatch):
    check_graph(seed, tmp_path, monkeypatch)


@pytest.mark.parametrize("bundle", [True, False])
def test_each_module_gets_the_variant_that_it_linked(project, bundle):
    two_variants(project)
    members = {f"p/{each}/libk.so": f"{each}/libk.so" for each in ("avx2", "generic")}
    members |= {f"p/modules/{each}/m.so": f"{each}/m.so" for each in ("avx2", "generic")}
    site = project.repair(members, bundle=bundle)
    modules = [site / f"p/modules/{each}/m.so" for each in ("avx2", "generic")]
    assert answer_of(*modules) == "6 3" and answer_of(*reversed(modules)) == "3 6"
    assert project.result["bundled"] == []


def test_variants_with_symbol_versions_are_right_alone_and_get_a_warning(project, sent):
    two_variants(project, f"{K} -Wl,--default-symver")
    members = {
        f"p/{each}/{name}": f"{each}/{name}" for each in ("avx2", "generic") for name in ("m.so", "libk.so")
    }
    site = project.repair(members)
    assert [answer_of(site / f"p/{each}/m.so") for each in ("avx2", "generic")] == ["6", "3"]
    assert "p/generic/m.so may use p/avx2/libk.so in place of p/generic/libk.so" in sent("warning")[1]


def test_equal_modules_that_nothing_tells_apart_are_refused(project):
    two_variants(project)
    with pytest.raises(Failure, match="p/fast.so may be .*avx2/libk.so.*generic/libk.so"):
        project.repair({"p/fast.so": "avx2/m.so"})


def test_a_binary_that_reaches_its_library_keeps_its_bytes(project):
    project.link("libk.so", "k", 1, flags=K)
    module = project.link("m.so", "answer", calls=["k"], flags="-L. -lk -Wl,-rpath,$ORIGIN/lib:$ORIGIN/../q")
    before = module.read_bytes()
    site = project.repair({"p/m.so": "m.so", "p/lib/libk.so": "libk.so"})
    assert (site / "p/m.so").read_bytes() == before and answer_of(site / "p/m.so") == "3"


def test_entries_from_origin_and_the_kind_of_path_stay(project):
    project.link("libk.so", "k", 1, flags=K)
    project.link(
        "m.so", "answer", calls=["k"], flags="-L. -lk -Wl,--enable-new-dtags,-rpath,{project}:$ORIGIN/../q"
    )
    site = project.repair({"p/m.so": "m.so"})
    assert "runpath: [$ORIGIN/../q:$ORIGIN/../p.libs]" in dynamic(site / "p/m.so")


@pytest.mark.parametrize("soname", ["libzstd.so.1", "libz.so.1"])
def test_a_vendored_library_is_bundled_and_not_the_systems(project, soname):
    project.link(f"vendor/{soname}", "k", 7, flags=f"-Wl,-soname,{soname}", watched=False)
    project.link("m.so", "answer", calls=["k"], flags=f"vendor/{soname}")
    assert answer_of(project.repair({"p/m.so": "m.so"}) / "p/m.so") == "21"


def test_the_systems_own_is_bundled_unless_every_system_has_it(project):
    project.link("m.so", "answer", flags="-Wl,--no-as-needed -l:libzstd.so.1 -l:libz.so.1")
    project.repair({"p/m.so": "m.so"})
    assert [name.partition("-")[0] for name in project.result["bundled"]] == ["p.libs/libzstd"]


@pytest.mark.parametrize("rpath", ["-Wl,-rpath,$ORIGIN", ""])
@pytest.mark.parametrize("shipped", [{}, {"p/libmid.so": "vendor/libmid.so"}])
def test_a_prebuilt_library_brings_the_one_beside_it(project, rpath, shipped):
    project.link("vendor/libzstd.so.1", "k", 5, flags="-Wl,-soname,libzstd.so.1", watched=False)
    project.link("vendor/libmid.so", "mid", calls=["k"], flags=f"vendor/libzstd.so.1 {rpath}", watched=False)
    project.link("m.so", "answer", calls=["mid"], flags="-Lvendor -lmid")
    assert answer_of(project.repair({"p/m.so": "m.so", **shipped}) / "p/m.so") == "45"


@pytest.mark.parametrize(
    ("soname", "refusal"), [("libk.so", None), ("libzstd.so.1", "vendor/libzstd.so.1 or /")]
)
def test_a_binary_that_was_never_linked_here_gets_only_what_is_certain(project, soname, refusal):
    project.link(f"vendor/{soname}", "k", 5, flags=f"-Wl,-soname,{soname}", watched=False)
    project.link("m.so", "answer", calls=["k"], flags=f"vendor/{soname}", watched=False)
    if refusal:
        with pytest.raises(Failure, match=refusal):
            project.repair({"p/m.so": "m.so"}, keeps_build=True)
    else:
        assert answer_of(project.repair({"p/m.so": "m.so"}, keeps_build=True) / "p/m.so") == "15"


def test_a_library_that_is_nowhere_is_named_with_the_keys(project):
    project.link("libk.so", "k", flags=K, watched=False)
    project.link("m.so", "answer", calls=["k"], flags="libk.so", watched=False)
    with pytest.raises(Failure, match="p/m.so needs libk.so") as raised:
        project.repair({"p/m.so": "m.so"})
    assert "`libraries`" in raised.value.report["fix"]


@pytest.mark.parametrize("excluded", [True, False])
def test_a_link_stub_never_replaces_the_library_that_ships(project, excluded):
    project.link("stubs/libk.so", "k", 0, flags=K)
    project.link("libk.so", "k", 4, flags=K)
    project.link("m.so", "answer", calls=["k"], flags="stubs/libk.so -Wl,-rpath,$ORIGIN")
    members = {"p/m.so": "m.so", "p/libk.so": "libk.so"}
    if excluded:
        assert (
            answer_of(project.repair(members, policy={"exclude": ["libk.so", "libc.so.6"]}) / "p/m.so")
            == "12"
        )
    else:
        with pytest.raises(Failure, match="stubs/libk.so, but its RPATH leads to another library, p/libk.so"):
            project.repair(members)


def test_a_library_that_is_overwritten_after_the_link_is_bundled_as_it_was(project):
    for name, value in ("one", 1), ("two", 2):
        project.link("libk.so", "k", value, flags=K)
        project.link(f"{name}.so", "answer", calls=["k"], flags="libk.so")
    site = project.repair(
        {"p/one.so": "one.so", "p/two.so": "two.so", "p/libk.so": "libk.so"}, keeps_build=True
    )
    assert (answer_of(site / "p/one.so"), answer_of(site / "p/two.so")) == ("3", "6")


def test_two_libraries_that_need_each_other_stay_two(project):
    project.link("liba.so", "a", 1)
    project.link("libb.so", "b", 2, flags="-Wl,--no-as-needed -L. -la")
    project.link("liba.so", "a", 1, ["b"], flags="-L. -lb")
    project.link("m.so", "answer", calls=["a"], flags="-L. -la")
    site = project.repair({"p/m.so": "m.so", "p/liba.so": "liba.so", "p/libb.so": "libb.so"})
    assert answer_of(site / "p/m.so") == "21" and project.result["bundled"] == []


@pytest.mark.parametrize("versions", ["", "-Wl,--default-symver"])
def test_two_libraries_with_one_soname_are_both_loaded_or_refused(project, versions):
    members = {"p/m.so": "m.so"}
    for name, value in ("a", 1), ("b", 10):
        project.link(f"{name}/libk.so", f"k_{name}", value, flags=f"{K} {versions}")
        project.link(f"{name}/lib{name}.so", name, calls=[f"k_{name}"], flags=f"{name}/libk.so")
        members |= {f"p/{each}": each for each in (f"{name}/libk.so", f"{name}/lib{name}.so")}
    project.link("m.so", "answer", calls=["a", "b"], flags="-La -Lb -la -lb")
    if versions:
        with pytest.raises(Failure, match="p/b/libb.so was linked with p/b/libk.so, but the loader"):
            project.repair(members)
    else:
        assert answer_of(project.repair(members) / "p/m.so") == "99"


def test_cmake_may_install_a_library_with_another_rpath_and_no_symbols(project):
    lists = """
        cmake_minimum_required(VERSION 3.20)
        project(p C)
        add_library(k SHARED k.c)
        set_target_properties(k PROPERTIES VERSION 1.2.3 SOVERSION 1)
        add_library(m MODULE m.c)
        target_link_libraries(m k)
        set_target_properties(m PROPERTIES INSTALL_RPATH $ORIGIN/../other)
        install(TARGETS k m DESTINATION .)
    """
    sources = {"k.c": "int k(void) { return 8; }", "m.c": "int k(void);\nint answer(void) { return k(); }"}
    write_files(project.folder, {"CMakeLists.txt": lists, **sources})
    project.link("other/libk.so.1", "k", 9, flags="-Wl,-soname,libk.so.1")
    project.shell(
        f"cmake -B build -DCMAKE_C_COMPILER=gcc -DCMAKE_C_FLAGS={project.options[0]} && cmake --build build "
        "&& cmake --install build --strip --prefix out"
    )
    members = {"p/m/m.so": "out/libm.so", "p/k/libk.so.1.2.3": "out/libk.so.1.2.3"}
    site = project.repair({**members, "p/other/libk.so.1": "other/libk.so.1"})
    assert answer_of(site / "p/m/m.so") == "8" and project.result["bundled"] == []


def test_a_needed_wheel_and_another_package_keep_their_libraries(project):
    for folder, value in ("core/avx2", 2), ("core/generic", 1), ("other", 5):
        project.link(project.site / folder / "libk.so", "k", value, flags=K, watched=False)
    project.link("m.so", "answer", calls=["k"], flags=f"{project.site}/core/generic/libk.so")
    project.link(
        "n.so", "answer", calls=["k"], flags=f"{project.site}/other/libk.so -Wl,-rpath,$ORIGIN/../other"
    )
    policy = {"of_needed_wheels": [f"{SITE}core/{each}/libk.so" for each in ("avx2", "generic")]}
    site = project.repair({"p/m.so": "m.so", "p/n.so": "n.so"}, policy=policy)
    assert (answer_of(site / "p/m.so"), answer_of(site / "p/n.so")) == ("3", "15")
    assert project.result["bundled"] == []


def test_a_core_takes_the_frameworks_runtime_and_has_its_own_to_fall_back_on(project):
    soname = "-Wl,-soname,libgomp.so.1"
    project.link("libk.so", "k", flags=K)
    project.link("libgomp.so.1", "threads", 1, flags=soname)
    project.link("core.so", "answer", calls=["k", "threads"], flags="libk.so libgomp.so.1")
    policy = {"from_framework": {"libgomp.so.1": SITE + "torch/lib"}, "framework_is_optional": True}
    site = project.repair({"p/core.so": "core.so"}, policy=policy)
    assert answer_of(site / "p/core.so") == "3"
    project.folder.mkdir()
    project.link(site / "torch/lib/libgomp.so.1", "threads", 2, flags=soname, watched=False)
    assert answer_of(site / "p/core.so") == "6"


@pytest.mark.parametrize("name", ["libtorch_ops.so", "libshm.so"])
def test_an_own_library_with_a_name_like_the_frameworks_is_bundled(project, name):
    project.link(project.site / "torch/lib/libtorch_cpu.so", "cpu", 1, watched=False)
    project.link(project.site / "torch/lib/libshm.so", "shm", watched=False)
    project.link(name, "ops", 10)
    project.link(
        "m.so", "answer", calls=["cpu", "ops"], flags=f"-L. -L{project.site}/torch/lib -ltorch_cpu -l:{name}"
    )
    policy = {"from_framework": dict.fromkeys(["libtorch_*", "libshm.so"], SITE + "torch/lib")}
    site = project.repair({"p/m.so": "m.so"}, policy=policy)
    assert answer_of(site / "p/m.so") == "33" and len(project.result["bundled"]) == 1


@pytest.mark.parametrize(("built_here", "answer"), [(True, "3"), (False, "6")])
def test_a_needed_wheel_stands_for_another_build_of_its_library_but_not_for_a_vendored_one(
    project, built_here, answer
):
    project.link(project.site / "core/libk.so", "k", 1, flags=K, watched=False)
    project.link("libk.so", "k", 2, flags=K, watched=built_here)
    project.link("m.so", "answer", calls=["k"], flags="libk.so -Wl,-rpath,{project}")
    site = project.repair({"p/m.so": "m.so"}, policy={"of_needed_wheels": [SITE + "core/libk.so"]})
    assert answer_of(site / "p/m.so") == answer


def test_without_bundle_the_way_to_a_projects_library_is_not_silently_cut(project):
    project.link("vendor/libz.so.1", "k", flags="-Wl,-soname,libz.so.1", watched=False)
    project.link("m.so", "answer", calls=["k"], flags="vendor/libz.so.1 -Wl,-rpath,{project}/vendor")
    with pytest.raises(Failure, match="vendor/libz.so.1, which is not in the wheel"):
        project.repair({"p/m.so": "m.so"}, bundle=False)


def test_an_excluded_library_of_the_image_keeps_its_rpath_entry(tmp_path, monkeypatch):
    subprocess.run(
        "mkdir mpi && gcc -shared -xc /dev/null -o mpi/libmpi.so && sleep 0.05",
        shell=True,
        cwd=tmp_path,
        check=True,
    )
    project = LinkedProject(tmp_path, monkeypatch)
    flags = f"-Wl,--no-as-needed,-rpath,{{project}}:{tmp_path}/mpi -L{tmp_path}/mpi -lmpi"
    project.link("m.so", "answer", 4, flags=flags)
    site = project.repair({"p/m.so": "m.so"}, policy={"exclude": ["libmpi*", "libc.so.6"]})
    assert f"[{tmp_path}/mpi]" in dynamic(site / "p/m.so") and answer_of(site / "p/m.so") == "4"


def test_programs_outside_site_packages_reach_their_libraries(project):
    project.link("libk.so", "k", 1, flags=K)
    project.link("libdata.so", "data", 10)
    project.link("near", "main", calls=["data"], flags="-L. -ldata")
    project.link("far", "main", calls=["k", "data"], flags="-L. -lk -ldata")
    project.link("libinner.so", "inner", 100)
    project.link("moved", "main", calls=["k", "inner"], flags="-L. -lk -linner")
    members = {f"p-1.0.data/scripts/{name}": name for name in ("near", "far", "moved")}
    members["p/libinner.so"] = "libinner.so"
    site = project.repair(
        {**members, "p-1.0.data/data/libexec/far": "far", "p-1.0.data/data/lib/libdata.so": "libdata.so"}
    )
    assert [answer_of(site.parents[2] / each) for each in ("bin/near", "bin/far", "libexec/far")] == [
        "30",
        "33",
        "33",
    ]
    assert [name for name in members_of(project.wheel) if ".scripts/" in name] == ["p.scripts/moved"]
    assert answer_of(site.parents[2] / "bin/moved") == "303"


def test_a_link_that_is_not_shipped_does_not_choose_for_a_prebuilt_library(project):
    parts = project.top / "tebuild"
    for value, folder in enumerate("AB", 1):
        project.link(f"{parts}/{folder}/libd.so", "d", value, flags="-Wl,-soname,libd.so", watched=False)
    flags = f"-Wl,-soname,libk.so -L{parts}/A -ld -Wl,-rpath,$ORIGIN"
    project.link(f"{parts}/A/libk.so", "k", 0, calls=["d"], flags=flags, watched=False)
    project.link("conftest", "main", calls=["d"], flags=f"-L{parts}/B -ld")
    built = project.link("m.so", "answer", calls=["k"], flags=f"-L{parts}/A -lk -Wl,-rpath,{parts}/A")
    assert answer_of(built) == answer_of(project.repair({"p/m.so": "m.so"}) / "p/m.so")


def test_a_library_in_the_data_folder_that_needs_the_package_is_refused(project):
    project.link("libk.so", "k", 1, flags=K)
    project.link("m.so", "answer", calls=["k"], flags="libk.so")
    with pytest.raises(Failure, match="cannot reach site-packages"):
        project.repair({"p-1.0.data/data/lib/m.so": "m.so", "p/libk.so": "libk.so"})


def link_tool_with_data(project, flags):
    write_files(project.folder, {"tool.c": READS_ITSELF})
    project.link("libk.so", "k", 1, flags=K)
    project.shell(f"gcc {project.options[0]} -g tool.c libk.so {flags} -o tool")
    size = (project.folder / "tool").stat().st_size
    with (project.folder / "tool").open("ab") as file:
        file.write(b"payload" + size.to_bytes(8, "little"))


def test_a_program_whose_data_patchelf_would_move_is_refused(project):
    link_tool_with_data(project, "-no-pie")
    with pytest.raises(Failure, match="p/tool has data after its ELF part"):
        project.repair({"p/tool": "tool", "p/lib/libk.so": "libk.so"})


@pytest.mark.parametrize("keys", [{"strip": True, "relink": False}, {"strip": True}, {}])
def test_data_after_a_programs_elf_part_stays_where_the_program_seeks_it(project, keys):
    link_tool_with_data(project, "-pie -fPIE" + (" -Wl,-rpath,'$ORIGIN/lib'" if "relink" in keys else ""))
    site = project.repair({"p/tool": "tool", "p/lib/libk.so": "libk.so"}, **keys)
    assert answer_of(site / "p/tool") == "payload payload 1"
    assert (".debug_info" in output_of("readelf", "--sections", site / "p/tool")) != ("strip" in keys)


def test_a_file_that_strip_would_misalign_stays_as_it_is(project, monkeypatch, sent):
    def misaligning(argv, what):
        subprocess.run(argv, check=True)
        contents = bytearray(argv[-2].read_bytes())
        contents[64 + 56 + 8] += 8  # the offset of the second LOAD segment
        argv[-2].write_bytes(contents)

    monkeypatch.setattr(task.edits, "run", misaligning)
    before = project.link("m.so", "answer", 5).read_bytes()
    site = project.repair({"p/m.so": "m.so"}, strip=True)
    assert (site / "p/m.so").read_bytes() == before and "p/m.so is not stripped" in sent("warning")[0]


def test_static_libraries_are_traced_to_a_renamed_member_and_not_to_a_namesake(project, monkeypatch):
    project.shell(
        'for n in a b; do echo "int $n(void) { return 1; }" >$n.c; gcc -c $n.c; ar rc lib$n.a $n.o; done'
    )
    project.link("libq.so", "answer", calls=["a"], flags="liba.a")
    project.link("probe/renamed.so", "answer", calls=["b"], flags="libb.a")
    recorded = []
    monkeypatch.setattr("agent.repair.provenance.package_of", recorded.append)
    project.repair({"p/renamed.so": "libq.so"}, relink=False, bundle=False)
    assert [each.name for each in recorded] == ["liba.a"] and len(linking.link_log().read()) == 2
