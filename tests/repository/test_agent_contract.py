"""The records of include/tebuild/agent/tasks/ and docker/agent/tasks/ must be the same."""

import ast
import json
import re

from support import ROOT, tebuild

HEADERS = sorted((ROOT / "include/tebuild/agent/tasks").glob("*.hpp"))
HEADER = re.sub(r"//.*", "", "".join(file.read_text() for file in HEADERS))
STRUCTS = {
    name: (base, body)
    for name, base, body in re.findall(r"^struct (\w+)(?: : (\w+))? \{(.*?)\};$", HEADER, re.M | re.S)
}
SIMPLE_TYPES = {
    "std::string": "str",
    "Arch": "str",
    "std::uint64_t": "int",
    "double": "float",
    "Json": "Settings",
    "Strings": "list[str]",
    "Variables": "dict[str, str]",
}


def python_type(cpp):
    if item := re.fullmatch(r"std::vector<(.+)>", cpp):
        return f"list[{python_type(item[1])}]"
    if value := re.fullmatch(r"std::map<std::string, (.+)>", cpp):
        return f"dict[str, {python_type(value[1])}]"
    if value := re.fullmatch(r"std::optional<(.+)>", cpp):
        return f"{python_type(value[1])} | None"
    return SIMPLE_TYPES.get(cpp, cpp)


def fields_of_struct(name):
    base, body = STRUCTS[name]
    members = re.findall(r"^  (?!static|using)(\S[^=;]*?) (\w+)(?: = [^;]+)?;", body, re.M)
    return {**(fields_of_struct(base) if base else {}), **{field: python_type(cpp) for cpp, field in members}}


def definitions_in(module, kind):
    tree = ast.parse((ROOT / "docker/agent" / f"{module.replace('.', '/')}.py").read_text())
    return {node.name: node for node in tree.body if isinstance(node, kind)}


def test_both_sides_have_the_same_records_fields_and_types():
    records = {}
    modules = ["tasks.common", *(f"tasks.{file.stem}" for file in HEADERS)]
    for name, node in (it for module in modules for it in definitions_in(module, ast.ClassDef).items()):
        own = {it.target.id: ast.unparse(it.annotation) for it in node.body if isinstance(it, ast.AnnAssign)}
        records[name] = {**records.get(node.bases[0].id, {}), **own}
    definitions = json.loads(tebuild("validate", "--schema").stdout)["$defs"]
    assert records.pop("Settings").keys() <= definitions["wheel"]["properties"].keys()
    assert records["BuildRequest"]["env"] == "dict[str, str]"
    assert {name: fields_of_struct(name) for name in STRUCTS} == records


def test_every_field_of_a_struct_is_sent():
    lists = re.findall(r"NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE\((\w+),([^)]*)\)", HEADER)
    sent = {name: set(re.findall(r"\w+", fields)) for name, fields in lists}
    assert sent == {name: set(fields_of_struct(name)) for name in STRUCTS.keys() - {"Done", "Download"}}


def test_each_task_is_a_function_from_its_request_to_its_result():
    tasks = {name: body for name, (_, body) in STRUCTS.items() if "task = " in body}
    assert "BuildRequest" in tasks
    for request, body in tasks.items():
        module, name = re.search(r'task = "([\w.]+)\.(\w+)"', body).groups()
        function = definitions_in(module, ast.FunctionDef)[name]
        signature = [ast.unparse(it.annotation) for it in function.args.args], ast.unparse(function.returns)
        assert signature == ([request], re.search(r"using Result = (\w+)", body)[1])
