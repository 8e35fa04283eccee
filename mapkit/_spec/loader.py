"""Reads spec/*.yaml into the model, refusing anything that it does not understand."""

import ast
import dataclasses
import math
import re
from collections.abc import Collection
from pathlib import Path

from mapkit import errors
from mapkit._base import dtypes
from mapkit._base.dtypes import DType
from mapkit._base.messages import format_value
from mapkit._base.paths import MAPKIT, Modules, ProjectPaths
from mapkit._shapes import FACTS
from mapkit._spec.composer import COMMON
from mapkit._spec.document import Node, read_document
from mapkit._spec.model import (
    Attr,
    Constraint,
    Input,
    Location,
    Op,
    Output,
    Script,
    Spec,
    SpecError,
)
from mapkit._spec.rules import names_in, parse_message, parse_rule
from mapkit._spec.syntax import parse_python

COMPARISON = "tensorflow.yaml"
_COMMON_KEYS = ("dtype_sets", "dtype_errors", "handle", "shared", "constant_inputs", "read_back")
_OPTIONAL_OP_KEYS = (
    *("aliases", "inputs", "attrs", "outputs", "unordered", "tolerance"),
    *("vary", "constraints", "models"),
)
_LARGEST_TOLERANCE = 0.1
_ERROR_CLASSES = [name for name in vars(errors) if name.endswith("Error")]
_TAKEN_FAMILIES = ("raw_ops", "dtype_sets", "differentiable")
_DEFAULT_ERROR = "InvalidArgumentError"
_DEFAULT_TYPES = {
    "int": int,
    "ints": list,
    "float": float,
    "bool": bool,
    "string": str,
    "shape": list,
}
# A spec cannot use these names, because the generated code does.
_RESERVED = {
    *("name", "unknown", "lhs", "rhs", "attrs", "convert", "dtypes", "dtype_sets", "errors"),
    *(
        "kernels",
        "message",
        "convert_list",
        "encode_tuple",
        "violation",
        "error",
        "out_of_memory",
        "result",
    ),
    *("infer", "inferring", "is_inferring", "record", "recording", *dtypes.BY_NAME),
    *("run_kernel", "record_rule", "cast"),
}


def load_spec(directory: Path, modules: Modules = MAPKIT) -> Spec:
    """A project's common.yaml is optional, and adds to mapkit's."""
    if modules.are_mapkits:
        layers = [read_document(directory / COMMON).fields(_COMMON_KEYS[:3], _COMMON_KEYS[3:])]
    else:
        layers = [read_document(ProjectPaths.of_this_package().spec / COMMON).entries()]
        del layers[0]["handle"]  # that call is to an op of mapkit's
        if (directory / COMMON).exists():
            layers.append(read_document(directory / COMMON).fields([], _COMMON_KEYS))
    common = {key: node for layer in layers for key, node in layer.items()}
    listings = [layer["dtype_sets"].entries() for layer in layers if "dtype_sets" in layer]
    sets: dict[str, tuple[DType, ...]] = {}
    for name, members in (item for listing in listings for item in listing.items()):
        words = [item.choice([*dtypes.DECLARED, *sets], "dtype") for item in members.items()]
        if not words:
            raise members.error(f"dtype set {name!r} is empty")
        listed = (d for word in words for d in sets.get(word) or [dtypes.DECLARED[word]])
        sets[name] = tuple(dict.fromkeys(listed))  # repeats would let nested sets keep doubling
    ops: dict[str, Op] = {}
    for path in sorted(directory.glob("[!.]*.y*ml")):
        if not re.fullmatch(r"[a-z]\w*\.yaml", path.name, re.ASCII) or path.stem in _TAKEN_FAMILIES:
            cause = (
                f"name a spec file like a module, in .yaml, but not {' or '.join(_TAKEN_FAMILIES)}"
            )
            raise SpecError(Location(path, 1), cause)
        for entry in read_document(path).items() if path.name not in (COMMON, COMPARISON) else ():
            for op in _OpReader(entry, sets, common).read():
                if ops.setdefault(op.name, op) is not op:
                    raise entry.error(f"repeated op {op.name!r}")
    constants = common["constant_inputs"].items() if "constant_inputs" in common else []
    readers = common["read_back"].entries() if "read_back" in common else {}
    read_back = {kind: node.name() for kind, node in readers.items() if node.name() in ops}
    if not modules.are_mapkits:
        if not ops:
            raise SpecError(Location(directory, 1), "there is no .yaml file with an op")
        used = {name for op in ops.values() for rule in op.rules for name in names_in(rule)}
        used |= {name for op in ops.values() for name in op.varied.values()}
        sets = {name: members for name, members in sets.items() if name in used}
    return Spec(ops, sets, frozenset(each.name() for each in constants), read_back, modules)


def _script(text: str, where: Location, ends_in_arguments: bool = False) -> Script:
    lines = text.rstrip().split("\n")
    if ends_in_arguments:
        lines[-1] = f"override({lines[-1]})"
    try:
        statements = parse_python("\n".join(lines), "exec")
    except SyntaxError as error:
        place = Location(where.path, where.line + (error.lineno or 1) - 1)
        raise SpecError(place, f"cannot parse this call: {error.msg}") from None
    return Script(text.rstrip(), tuple(statements), where)


def _tolerance(node: Node) -> float:
    try:
        tolerance = float(node.raw.value)  # of the text, since YAML reads 1e-6 as a string
    except (TypeError, ValueError):
        tolerance = math.nan
    if not 0 < tolerance <= _LARGEST_TOLERANCE:
        limits = f"above 0 and at most {_LARGEST_TOLERANCE}"
        raise node.error(f"a tolerance is a relative error, such as 1e-6: one number, {limits}")
    return tolerance


def _element_of(node: Node) -> Node:
    """An input's dtype. That of a list of tensors is written in brackets."""
    if node.is_list and len(node.items()) != 1:
        raise node.error("a list of tensors has one dtype, as in [int64]")
    return node.items()[0] if node.is_list else node


def _position_after(inputs: list[Input], is_list: bool) -> str:
    """The next input's number, for a message. As in TensorFlow, each tensor of a list counts."""
    count = str(sum(not each.is_list for each in inputs))
    terms = [f"length({each.name})" for each in inputs if each.is_list]
    if is_list:
        terms.append("position")
    if not terms:
        return count
    return "{" + " + ".join(terms if count == "0" else [count, *terms]) + "}"


class _OpReader:
    def __init__(
        self, entry: Node, sets: dict[str, tuple[DType, ...]], common: dict[str, Node]
    ) -> None:
        self.entry = entry
        self.sets = sets
        self.dtype_errors = common["dtype_errors"].fields(["input", "attr"])
        self.handle = common["handle"].value(str) if "handle" in common else None
        self.fields = entry.fields(
            ["op", "summary", "gradient", "examples"],
            _OPTIONAL_OP_KEYS,
        )
        self.name = self.fields["op"].name()
        self.names = set(sets)
        for name, node in [*self.section("inputs").items(), *self.section("attrs").items()]:
            if name in self.names or name in _RESERVED:
                raise node.error(f"the name {name!r} is taken")
            self.names.add(name)
        inputs = self.section("inputs")
        self.lists = [name for name, node in inputs.items() if node.is_list]
        self.input_dtypes = {name: _element_of(node) for name, node in inputs.items()}
        if self.lists and "position" in self.names:
            raise entry.error("the name 'position' is taken, in an op that takes lists")

    def section(self, key: str) -> dict[str, Node]:
        return self.fields[key].entries() if key in self.fields else {}

    def rule(self, node: Node, *more_names: str) -> ast.expr:
        if node.is_list:
            raise node.error('YAML reads this rule as a list. Put it in quotes, as in "[2, 3]"')
        return parse_rule(node.value(str), {*self.names, *more_names}, node.where)

    def read(self) -> list[Op]:
        """The op, then its aliases."""
        attrs = {name: self.attr(name, node) for name, node in self.section("attrs").items()}
        inputs = self.inputs(attrs)
        inferred = {each.binds for each in inputs}
        varied = {name: attr.allowed for name, attr in attrs.items() if attr.allowed}
        varied |= {k: v.choice(self.sets, "dtype set") for k, v in self.section("vary").items()}
        examples = {k: _script(v.value(str), v.where) for k, v in self.section("examples").items()}
        if not examples:
            raise self.fields["examples"].error("an op needs an example")
        op = Op(
            name=self.name,
            canonical_name=self.name,
            family=self.entry.path.stem,
            summary=self.fields["summary"].value(str),
            inputs=inputs,
            attrs=tuple(attr for attr in attrs.values() if attr.name not in inferred),
            optional=(),
            outputs=tuple(self.output(*item) for item in self.section("outputs").items()),
            is_unordered="unordered" in self.fields and self.fields["unordered"].value(bool),
            constraints=tuple(
                self.constraint(*item) for item in self.section("constraints").items()
            ),
            differentiable=self.differentiable(),
            examples=examples,
            varied=varied,
            where=self.entry.where,
            models={k: _script(v.value(str), v.where) for k, v in self.section("models").items()},
            tolerance=_tolerance(self.fields["tolerance"]) if "tolerance" in self.fields else 0,
        )
        has_default = [not attr.is_required for attr in op.attrs]
        if has_default != sorted(has_default):
            raise self.fields["attrs"].error("attrs with a default must come last")
        if len({ast.dump(output.count) for output in op.outputs if output.count}) > 1:
            raise self.fields["outputs"].error("the lists among the outputs must have one count")
        in_kernel = [constraint.require is None for constraint in op.constraints]
        if in_kernel != sorted(in_kernel):
            raise self.fields["constraints"].error("constraints of the kernel must come last")
        implied = {each.name for each in dataclasses.replace(op, constraints=()).all_constraints}
        for each in op.constraints:
            if each.name in implied:
                raise SpecError(
                    each.where, f"the signature implies a constraint named {each.name!r}"
                )
        aliases = self.fields["aliases"].items() if "aliases" in self.fields else []
        return [op, *(self.alias(op, node) for node in aliases)]

    def differentiable(self) -> tuple[str, ...]:
        node = self.fields["gradient"]
        if isinstance(node.raw.value, str):
            node.choice(["none"], "gradient")
            return ()
        return tuple(item.choice(self.section("inputs"), "input") for item in node.items())

    def alias(self, op: Op, node: Node) -> Op:
        if isinstance(node.raw.value, str):
            return dataclasses.replace(op, name=node.name())
        fields = node.fields(["name", "optional"])
        inputs = [each.name for each in op.inputs if not (each.binds or each.is_list)]
        optional = tuple(item.choice(inputs, "input") for item in fields["optional"].items())
        if len(set(optional)) < len(optional):
            raise fields["optional"].error("an input is listed twice")
        return dataclasses.replace(op, name=fields["name"].name(), optional=optional)

    def attr(self, name: str, node: Node) -> Attr:
        fields = node.fields(["type"], ["default", "ignored", "allowed", "prefer", "mixed_tuples"])
        kind = fields["type"].choice(["dtype", *_DEFAULT_TYPES], "attr type")
        if kind != "dtype":
            node.fields(["type"], ["default", "ignored"])
            given = fields.get("default")
            is_open_shape = kind == "shape" and given is not None and given.raw.value == "null"
            default = given.value(_DEFAULT_TYPES[kind]) if given and not is_open_shape else None
            if isinstance(default, float) and not math.isfinite(default):  # it has no literal
                raise fields["default"].error("a default must be finite")
            is_ignored = "ignored" in fields and fields["ignored"].value(bool)
            return Attr(name, kind, given is None, default, None, None, is_ignored, ())
        node.fields(["type", "allowed"], ["prefer", "mixed_tuples"])
        allowed = fields["allowed"].choice(self.sets, "dtype set")
        prefer = self.rule(fields["prefer"]) if "prefer" in fields else None
        users = [k for k, v in self.input_dtypes.items() if v.value(str) == name]
        members = self.sets[allowed]
        outsider = next((d for d in (*dtypes.NUMERIC, dtypes.resource) if d not in members), None)
        checks = []
        if outsider is not None:
            tensor = self.handle if outsider is dtypes.resource else f"zeros({outsider})"
            violate = self.override(users[0], 0, str(tensor)) if users else f"{name}={outsider}"
            check = self.dtype_check(
                f"{name}_allowed",
                f"{name} in {allowed}",
                violate if tensor or not users else None,
                "attr",
                attr=name,
                actual=f"{{{name}}}",
                allowed=", ".join(map(format_value, members)),
            )
            checks.append(check)
        mixes = "mixed_tuples" in fields and fields["mixed_tuples"].value(bool)
        return Attr(name, kind, True, None, allowed, prefer, False, tuple(checks), mixes)

    def inputs(self, attrs: dict[str, Attr]) -> tuple[Input, ...]:
        variables = [name for name, attr in attrs.items() if attr.type == "dtype"]
        inputs: list[Input] = []
        mixed = [name for name in self.lists if self.input_dtypes[name].value(str) in self.sets]
        for name, node in self.input_dtypes.items():
            if name in mixed:
                inputs.append(self.mixed_list(name, node))
                continue
            dtype, is_list = node.choice([*dtypes.BY_NAME, *variables], "dtype"), name in self.lists
            check = self.dtype_check(
                f"{name}_dtype",
                f"dtype({name}{'[position]' if is_list else ''}) == {dtype}",
                self.override(
                    name, -1, f"zeros({'int32' if dtype == 'complex64' else 'complex64'})"
                ),
                "input",
                name if is_list else None,
                op=self.name,
                position=_position_after(inputs, is_list),
                expected="{rhs}",
                actual="{lhs}",
            )
            if dtype in variables and all(each.binds != dtype for each in inputs):
                checks = (*attrs[dtype].checks, check) if is_list else attrs[dtype].checks
                first = Input(name, attrs[dtype].prefer, dtype, checks, is_list)
                inputs.append(dataclasses.replace(first, mixed_tuples=attrs[dtype].mixed_tuples))
            else:
                may_be_empty = is_list and bool(mixed) and dtype not in variables
                inputs.append(Input(name, self.rule(node), None, (check,), is_list, may_be_empty))
        return tuple(inputs)

    def mixed_list(self, name: str, node: Node) -> Input:
        """Python's values convert to the first dtype of the set, if they can."""
        allowed = node.value(str)
        members = self.sets[allowed]
        outsider = next((dtype for dtype in dtypes.NUMERIC if dtype not in members), None)
        check = self.dtype_check(
            f"{name}_allowed",
            f"is_among(dtype({name}[position]), {allowed})",
            None if outsider is None else self.override(name, -1, f"zeros({outsider})"),
            "attr",
            name,
            attr=name,
            actual=f"{{dtype({name}[position])}}",
            allowed=", ".join(map(format_value, members)),
        )
        preferred = parse_rule(members[0].name, self.names, node.where)
        return Input(name, preferred, None, (check,), True, True, allowed=allowed)

    def override(self, name: str, position: int, tensor: str) -> str:
        """A violation's argument that replaces an input, or one tensor of it if it is a list."""
        return f"{name}=at({position}, {tensor})" if name in self.lists else f"{name}={tensor}"

    def dtype_check(
        self,
        name: str,
        require: str,
        violate: str | None,
        kind: str,
        each: str | None = None,
        /,
        **words: str,
    ) -> Constraint:
        """A constraint that the signature implies, worded as common.yaml says."""
        node = self.dtype_errors[kind]
        wording = parse_message(node.value(str), words, None, node.where)
        text = wording.template.format(*(words.get(ast.unparse(f), "") for f in wording.fields))
        names, where = {*self.names, "position"}, self.entry.where
        rule = parse_rule(require, names, where)
        message = parse_message(text, names, rule, node.where)
        script = _script(violate, where, ends_in_arguments=True) if violate else None
        return Constraint(name, rule, (), _DEFAULT_ERROR, message, None, script, where, each)

    def output(self, name: str, node: Node) -> Output:
        fields = node.fields(["dtype", "shape"], ["like", "carries", "count"])
        like = fields["like"].choice(self.section("inputs"), "input") if "like" in fields else None
        facts = fields["carries"].fields([], FACTS) if "carries" in fields else {}
        carries = {helper: self.rule(rule) for helper, rule in facts.items()}
        dtype, shape = self.rule(fields["dtype"]), self.rule(fields["shape"])
        count = self.rule(fields["count"]) if "count" in fields else None
        return Output(name, dtype, shape, like, carries, node.where, count)

    def constraint(self, name: str, node: Node) -> Constraint:
        fields = node.fields(
            ["error"], ["require", "kernel", "raises", "static_error", "violate", "each"]
        )
        if "violate" not in fields:
            raise node.error(f"constraint {name!r} has no violating case: add 'violate'")
        if ("require" in fields) == ("kernel" in fields):
            raise node.error(f"constraint {name!r} needs either 'require' or 'kernel'")
        each = fields["each"].choice(self.lists, "list input") if "each" in fields else None
        if each and "kernel" in fields:
            raise node.error(f"constraint {name!r} has 'each', so it needs 'require'")
        own = ["position"] if each else []
        rule = self.rule(fields["require"], *own) if "require" in fields else None
        values = [item.name() for item in fields["kernel"].items()] if rule is None else []
        if len(set(values) - self.names - _RESERVED) < len(values):
            raise fields["kernel"].error("each value needs a name that is not taken")
        names: Collection[str] = {*self.names, *values, *own}
        error, static, violate = fields["error"], fields.get("static_error"), fields["violate"]
        raises = fields["raises"].choice(_ERROR_CLASSES, "error") if "raises" in fields else None
        return Constraint(
            name,
            rule,
            tuple(values),
            raises or _DEFAULT_ERROR,
            parse_message(error.value(str), names, rule, error.where),
            parse_message(static.value(str), names, rule, static.where) if static else None,
            _script(violate.value(str), violate.where, ends_in_arguments=True),
            fields.get("require", error).where,
            each,
        )
