"""The spec's expressions and messages: parsed, held to a whitelist, and written out as Python."""

import ast
import copy
import functools
import inspect
import string
from collections.abc import Collection

from mapkit import _shapes
from mapkit._base import dtypes
from mapkit._base.suggestions import expected_one_of
from mapkit._spec.model import Location, Message, SpecError
from mapkit._spec.syntax import parse_python

HELPERS = {
    name: helper
    for name, helper in vars(_shapes).items()
    if inspect.isfunction(helper) and not name.startswith("_")
}
# No `not`: with it, an unknown size could fail a rule that the real size would pass.
_SYNTAX = (
    *(ast.Call, ast.Name, ast.Load, ast.Constant, ast.List, ast.BoolOp, ast.And, ast.Or),
    *(ast.Compare, ast.Eq, ast.NotEq, ast.Lt, ast.LtE, ast.Gt, ast.GtE, ast.In),
    *(ast.BinOp, ast.Add, ast.Sub, ast.Mult, ast.UnaryOp, ast.USub, ast.Subscript),
)


def parse_rule(text: str, names: Collection[str], where: Location) -> ast.expr:
    try:
        rule: ast.expr = parse_python(f"({text})", "eval")
    except SyntaxError as error:
        raise SpecError(where, f"cannot parse {text!r:.200}: {error.msg}") from None
    for node in ast.walk(rule):
        if not isinstance(node, _SYNTAX):
            raise SpecError(where, f"{type(node).__name__} is not allowed in a rule: {text!r}")
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mult) and _has_sequence(node):
            raise SpecError(where, f"`*` is for numbers, not lists or strings: {text!r}")
        if isinstance(node, ast.Call):
            helper = ast.unparse(node.func)
            if helper not in HELPERS:
                choices = expected_one_of(HELPERS, helper)
                raise SpecError(where, f"unknown helper {helper!r} in {text!r:.200}; {choices}")
            arity = HELPERS[helper].__code__.co_argcount
            if len(node.args) != arity:
                raise SpecError(where, f"{helper} takes {arity} arguments in {text!r}")
    if unknown := names_in(rule) - {*names, *dtypes.BY_NAME, "unknown"}:
        raise SpecError(where, f"unknown name {min(unknown)!r} in {text!r}")
    return rule


def _has_sequence(node: ast.expr) -> bool:
    if isinstance(node, ast.BinOp):
        return _has_sequence(node.left) or _has_sequence(node.right)
    return isinstance(node, ast.List) or isinstance(getattr(node, "value", 0), str | bytes)


def names_in(rule: ast.expr) -> set[str]:
    """The variables that a rule reads. A helper may share its name with one."""
    called = {node.func for node in ast.walk(rule) if isinstance(node, ast.Call)}
    return {node.id for node in ast.walk(rule) if isinstance(node, ast.Name) and node not in called}


def parse_message(
    text: str, names: Collection[str], rule: ast.expr | None, where: Location
) -> Message:
    """Fields are rules; `lhs` and `rhs` are the sides of `rule`, if it is one comparison."""
    sides = {}
    if isinstance(rule, ast.Compare) and len(rule.ops) == 1:
        sides = {"lhs": rule.left, "rhs": rule.comparators[0]}
    try:
        parts = list(string.Formatter().parse(text))
    except ValueError as error:
        raise SpecError(where, f"bad message {text!r}: {error}") from None
    template, fields = "", []
    for literal, field, format_spec, conversion in parts:
        template += literal.replace("{", "{{").replace("}", "}}")
        if format_spec or conversion or field == "":
            raise SpecError(where, f"a field must be a name or a rule, in {text!r}")
        if field in ("lhs", "rhs") and not sides:
            raise SpecError(
                where, f"unknown name {field!r}: it needs a rule that is one comparison"
            )
        if field is not None:
            template += "{}"
            fields.append(sides.get(field) or parse_rule(field, names, where))
    return Message(template, tuple(fields))


@functools.cache
def _attribute_read_by(helper: str) -> str | None:
    """The helper as a template of code, if all that it does is to return an attribute."""
    match ast.parse(inspect.getsource(HELPERS[helper])).body[0]:
        case ast.FunctionDef(body=[ast.Return(read)] | [ast.Expr(), ast.Return(read)]):
            match read:
                case ast.Attribute(ast.Name(), name):
                    return f"{{}}.{name}"
                case ast.Call(ast.Name("getattr"), [_, ast.Constant(name), ast.Constant(None)]):
                    return f"getattr({{}}, {name!r}, None)"
    return None


def to_python(rule: ast.expr, dtype_sets: Collection[str]) -> str:
    """The rule as code that needs the modules `_shapes`, `dtypes` and `dtype_sets`."""

    class Qualifier(ast.NodeTransformer):
        def visit_Call(self, node: ast.Call) -> ast.expr:
            if template := _attribute_read_by(ast.unparse(node.func)):  # inlined, to save a call
                return ast.Name(template.format(ast.unparse(self.visit(node.args[0]))))
            helper = ast.Name(f"_shapes.{ast.unparse(node.func)}")
            return ast.Call(helper, [self.visit(argument) for argument in node.args], [])

        def visit_Compare(self, node: ast.Compare) -> ast.AST:
            match node:  # the commonest rule is inlined too
                case ast.Compare(
                    ast.Call(ast.Name("rank"), [tensor]), [ast.Eq()], [ast.Constant(0)]
                ):
                    shape = ast.Attribute(self.visit(tensor), "shape")
                    return ast.Compare(shape, [ast.Eq()], [ast.Tuple([])])
                case ast.Compare(left, [ast.In()], [ast.Name(name) as right]) if name in dtype_sets:
                    among = ast.Name("dtypes.is_among")
                    return ast.Call(among, [self.visit(left), self.visit(right)], [])
            return self.generic_visit(node)

        def visit_List(self, node: ast.List) -> ast.expr:
            return ast.Tuple([self.visit(item) for item in node.elts])

        def visit_Name(self, node: ast.Name) -> ast.expr:
            if node.id in dtype_sets:
                return ast.Name(f"dtype_sets.{node.id}")
            if node.id in dtypes.BY_NAME:
                return ast.Name(f"dtypes.{node.id}")
            return ast.Name("_shapes.UNKNOWN") if node.id == "unknown" else node

    return ast.unparse(Qualifier().visit(copy.deepcopy(rule)))
