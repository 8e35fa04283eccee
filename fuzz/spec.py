"""A spec is refused with its file, line and cause, or else gives code and cases that load."""

import functools
import json
import re
import tempfile
from pathlib import Path
from random import Random
from typing import Any

import yaml

from fuzz.driver import is_readable
from fuzz.mutation import DTYPES, INTEGERS, few, mutate_bytes, mutate_tree, places_in
from mapkit._base.paths import ProjectPaths
from mapkit._spec.document import Node, read_document
from mapkit._spec.model import SpecError
from mapkit.codegen.generate import plan_changes
from mapkit.harness.cases import load_cases

_REAL = ProjectPaths.of_this_package()
_TOKEN = re.compile(r'\w+|"[^"\n]*"|\S')
_TOKENS = [*DTYPES, *"()[]{},=-*.\\#\n", "", "not ", "nan", "None", "..."]
_TOKENS += ["1e999", "1j", "2**64", '"\\d"', '"\\ud800"', 'b"\\xff"', "lambda: 0", "{lhs}", "[]"]
_TOKENS += ["zeros(int64, 2**40)", "zeros(string, 2**40, 0)", "zeros(float32, 300, 300)", "1if"]
_TOKENS += ["-" * 400 + "1", "-" * 9000 + "1", "1" + "-1" * 900, "[" * 150 + "]" * 150]
_TOKENS += ["[0] * 9999999999", 'path("a/b")', 'path("")', "1 is 1", "0x" + "f" * 5000]
_TOKENS += ["counting(int8, 300)", "scrambled(int64, 9, 0)", "row_indices([], 9)", "at(9, 1)"]
_TOKENS += ["\nfor i in range(2): ", "column(1, 0)", "position"]
_YAML = [b"&a ", b"*a ", b"&a [*a]", b"<<: ", b"!!binary ", b"!!int ", b"!!float ", b"!!bool "]
_YAML += [b"!!timestamp ", b"!!set ", b"!x ", b"? ", b"- ", b": ", b"\t", b"\n", b"\n---\n", b"="]
_YAML += [b"{a: f(b, c)}", b"{a: b, [c]}", b"{? , a}", b"{a: *common-x, b}"]
_YAML += [b"\0", b"\xff", b'"\\U99999999"', b"[" * 2000, b"*common-x ", b"2001-13-01", b"%YAML "]


def make(random: Random) -> dict[str, bytes]:
    """One op and those that it calls, since the whole spec takes seconds."""
    trees = json.loads(random.choice(_samples()))
    op = next(iter(trees.values()))[0]
    constraints = op.get("constraints", {})
    for name in random.sample(list(constraints), max(len(constraints) - 3, 0)):
        del constraints[name]
    victim = random.choice([next(iter(trees))] * 6 + ["common.yaml", "tensorflow.yaml"])
    tree = op if isinstance(trees[victim], list) else trees[victim]
    changes_bytes = random.random() < 0.15
    for _ in () if changes_bytes else few(random):
        if random.random() < 0.3:
            mutate_tree(random, tree, DTYPES)
        else:
            _change_text(random, tree)
    files = {name: _dump(each) for name, each in trees.items()}
    if changes_bytes:
        data = files[victim]
        at = random.choice([match.end() for match in re.finditer(b": ", data)])
        as_value = data[:at] + random.choice(_YAML) + data[at:]
        files[victim] = random.choice([as_value, mutate_bytes(random, data, _YAML)])
    return files


def _dump(tree: Any) -> bytes:
    text: str = yaml.safe_dump(tree, sort_keys=False, width=1000)
    return text.encode()


def _change_text(random: Random, tree: Any) -> None:
    """Replace a token of a rule, a message, a script or a name."""
    texts = [(each, at) for each, at in places_in(tree) if isinstance(each[at], str)]
    tokens = [(each, at, token) for each, at in texts for token in _TOKEN.finditer(each[at])]
    is_word = random.random() < 0.85  # most other changes are mere faults of syntax
    tokens = [each for each in tokens if (each[2][0][-1] not in "()[]{},=") == is_word]
    if tokens:
        parent, key, token = random.choice(tokens)
        alike = [each[2][0] for each in tokens if each[2][0].isdigit() == token[0].isdigit()]
        numbers = list(map(str, INTEGERS)) if token[0].isdigit() else _TOKENS
        new = random.choice(random.choice([_TOKENS, alike, numbers]))
        parent[key] = parent[key][: token.start()] + new + parent[key][token.end() :]


def check(folder: Path) -> str:
    with tempfile.TemporaryDirectory() as name:
        out = Path(name)
        try:
            changes = plan_changes(ProjectPaths(folder, out, _REAL.generated, out))
        except SpecError as error:
            assert re.match(rf"{re.escape(str(folder))}/\w+\.yaml:\d+: .", str(error)), "no place"
            assert is_readable(error), "the refusal is not readable"
            return "refused"
        for path, content in changes.items():
            if content is not None and path.suffix in (".py", ".pyi"):
                compile(content, path.name, "exec")
            elif content is not None and path.suffix == ".json":
                path.write_bytes(content)
        assert load_cases(out), "there are no cases"
    return "generated"


@functools.cache
def _samples() -> list[str]:
    """Small specs as JSON. The op to change comes first."""
    common = _plain(read_document(_REAL.spec / "common.yaml"))
    for name, members in common["dtype_sets"].items():  # each costs a case
        common["dtype_sets"][name] = [x for x in members if not re.search("8|16|uint", x)]
    ops = {
        op["op"]: (path.name, op)
        for path in sorted(_REAL.spec.glob("*.yaml"))
        if path.stem not in ("common", "tensorflow")
        for op in _plain(read_document(path))
    }
    return [json.dumps(_spec_around(name, ops, common)) for name in ops]


def _spec_around(name: str, ops: dict[str, Any], common: Any) -> dict[str, Any]:
    trees: dict[str, Any] = {}
    needed = [name]
    for each in needed:  # the list grows during the loop
        file, op = ops[each]
        op = {**op, "examples": dict(list(op["examples"].items())[:1])}
        op.pop("models", None)  # which take long, and have scripts as examples do
        if each != name:
            stated = json.dumps(op["examples"])
            own = op.get("constraints", {}).items()
            op["constraints"] = {key: rule for key, rule in own if f"fails({key})" in stated}
        trees.setdefault(file, []).append(op)
        called = re.findall(r"([A-Z]\w+)\(", json.dumps([op, common["handle"]]))
        needed += [other for other in dict.fromkeys(called) if other in ops.keys() - set(needed)]
    difference = {"mark": "fix", "tensorflow": "A.", "mapkit": "B."}
    marks: dict[str, Any] = {"version": "2", "guide": "A guide.", "ops": needed, "own_wording": []}
    marks["differences"] = {"one": {**difference, "accepts": [f"{name}/example/.*"]}}
    return {**trees, "common.yaml": common, "tensorflow.yaml": marks}


def _plain(node: Node) -> Any:
    """Convert a YAML node to plain data, with its aliases and splices expanded."""
    if isinstance(node.raw, yaml.MappingNode):
        return {name: _plain(value) for name, value in node.entries().items()}
    if isinstance(node.raw, yaml.SequenceNode):
        return [_plain(item) for item in node.items()]
    return yaml.constructor.SafeConstructor().construct_document(node.raw)
