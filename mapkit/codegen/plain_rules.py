"""Rewrites the spec's rules for the docs, as NumPy expressions of an op's arguments.

A rule also serves shape inference, so it has fallbacks for sizes that are not known. A real call
knows every size, and the docs describe a real call.
"""

import ast
import copy
import inspect

from mapkit._spec.model import Message, Op, Output
from mapkit._spec.rules import HELPERS

_UNKNOWN = "?"
# What a helper computes in a real call, in terms of its own parameters.
FORMULAS = {
    "as_shape": "tensor",
    "choose": "if_true if condition else if_false",
    "count": "len(container)",
    "dim": "tensor.shape[axis]",
    "dtype": "tensor.dtype",
    "element_dtype": "handles.element_dtype",
    "element_shape": "handle.element_shape",
    "known": "sizes",
    "largest": "tensor.max()",
    "last": "vector[-1] if len(vector) else default",
    "last_dim": "tensor.shape[-1]",
    "length": "len(sizes)",
    "rank": "tensor.ndim",
    "scalar": "tensor",
    "shape": "tensor.shape",
    "size_at": "sizes[axis]",
    "smallest": "tensor.min()",
    "tail": "sizes[1:]",
    "total": "tensor.sum()",
    "total_length": "sum(map(len, tensors))",
}
# In an output's shape, these helpers become a term. Each has the term's name and its meaning.
_TERMS = {
    "batch_shape": ("batch_shape", "the shape of `{keys}` without the axes of one key"),
    "contents": ("value_shape", "the shape of the value that is stored in `{handle}`"),
    "exported": ("entry_shape", "{sizes}, or `(1,)` for a scalar in a dense table"),
    "key_contents": ("key_shape", "the shape of one key of `{handle}`"),
    "key_shape": ("key_shape", "the shape of one key of `{table}`"),
    "read_shape": ("item_shape", "the shape of one element of `{handle}`"),
    "reduced": (
        "reduced_shape",
        "`{sizes}` without the axes in `{axes}`, or with sizes of 1 there if `{keeps_axes}`",
    ),
    "settled": ("item_shape", "the shape of one element of the list"),
    "value_shape": ("value_shape", "the shape of one value of `{table}`"),
}


def plain_rule(rule: ast.expr) -> str:
    """The rule as an expression. A helper that has no formula stays a call."""
    return ast.unparse(_Formulas().visit(copy.deepcopy(rule)))


def plain_message(message: Message) -> str:
    """The message, with an expression in braces for each field that varies."""
    fields = (
        str(field.value) if isinstance(field, ast.Constant) else f"{{{plain_rule(field)}}}"
        for field in message.fields
    )
    return message.template.format(*fields)


def plain_dtype(op: Op, output: Output) -> str:
    """An output's dtype. A dtype variable is no argument, so name the input that sets it."""
    dtype = plain_rule(output.dtype)
    for each in op.inputs:
        if each.binds == dtype:
            return f"{each.name}[0].dtype" if each.is_list else f"{each.name}.dtype"
    return dtype


def plain_shape(op: Op, output: Output) -> str:
    """An output's shape, as a phrase that can follow "The shape is"."""
    writer = _ShapeWriter({*op.parameters, *op.optional})
    formula = ast.unparse(writer.visit(copy.deepcopy(output.shape)))
    if formula == _UNKNOWN:
        return "set by the data"
    if formula.isidentifier() and formula in writer.meanings:
        return writer.meanings[formula]
    clauses = [f"`{term}` is {meaning}" for term, meaning in writer.meanings.items()]
    if _UNKNOWN in formula:
        clauses.insert(0, f"`{_UNKNOWN}` depends on the data")
    return f"`{formula}`, where {' and '.join(clauses)}" if clauses else f"`{formula}`"


def _arguments_of(helper: str, arguments: list[ast.expr]) -> dict[str, ast.expr]:
    return dict(zip(inspect.signature(HELPERS[helper]).parameters, arguments, strict=True))


def _call(function: str, *arguments: ast.expr) -> ast.Call:
    return ast.Call(ast.Name(function), list(arguments), [])


class _Substitution(ast.NodeTransformer):
    def __init__(self, values: dict[str, ast.expr]) -> None:
        self._values = values

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return self._values.get(node.id, node)


class _Formulas(ast.NodeTransformer):
    """Replaces each helper that has a formula."""

    def visit_Call(self, node: ast.Call) -> ast.expr:
        helper = ast.unparse(node.func)
        if helper == "first_known":  # the fallback is not visited, so that it defines no term
            first, second = node.args
            chosen: ast.expr = self.visit(second if ast.unparse(first) == "unknown" else first)
            return chosen
        arguments = [self.visit(argument) for argument in node.args]
        if helper == "dim" and ast.unparse(arguments[1]) == "0":
            return _call("len", arguments[0])
        if helper not in FORMULAS:
            return _call(helper, *arguments)
        formula = ast.parse(FORMULAS[helper], mode="eval").body
        result: ast.expr = _Substitution(_arguments_of(helper, arguments)).visit(formula)
        return result

    def visit_List(self, node: ast.List) -> ast.expr:
        return ast.Tuple([self.visit(item) for item in node.elts])

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return ast.Name(_UNKNOWN) if node.id == "unknown" else node


class _ShapeWriter(_Formulas):
    """Also joins the parts of a shape in one tuple, and collects the meanings of its terms."""

    def __init__(self, argument_names: set[str]) -> None:
        self._argument_names = argument_names
        self.meanings: dict[str, str] = {}

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        parts = [self.visit(node.left), self.visit(node.right)]
        if any(isinstance(part, ast.Tuple) for part in parts):
            return _joined(parts)
        return ast.BinOp(parts[0], node.op, parts[1])

    def visit_Call(self, node: ast.Call) -> ast.expr:
        helper = ast.unparse(node.func)
        match helper, node.args:
            case "result_shape", [keys, table]:
                parts = _call("batch_shape", keys, table), _call("value_shape", table)
                return _joined([self.visit(part) for part in parts])
            case "settled", [ast.Call(ast.Name("tail"), [declared]), *others]:
                return super().visit_Call(_call("tail", _call(helper, declared, *others)))
            case "exported", [_, sizes]:
                inner = _ShapeWriter(self._argument_names)
                text = ast.unparse(inner.visit(sizes))
                return self._define_term(helper, {"sizes": inner.meanings.get(text, f"`{text}`")})
        arguments = _arguments_of(helper, node.args)
        if helper in _TERMS:
            return self._define_term(helper, {k: plain_rule(v) for k, v in arguments.items()})
        if helper not in FORMULAS and helper != "first_known":
            summary = (inspect.getdoc(HELPERS[helper]) or "").partition("\n")[0].rstrip(".")
            self.meanings[f"{helper}({', '.join(arguments)})"] = summary[:1].lower() + summary[1:]
        return super().visit_Call(node)

    def _define_term(self, helper: str, arguments: dict[str, str]) -> ast.expr:
        term, template = _TERMS[helper]
        meaning = template.format(**arguments)
        while term in self._argument_names or self.meanings.get(term, meaning) != meaning:
            term += "_"
        self.meanings[term] = meaning
        return ast.Name(term)


def _joined(shapes: list[ast.expr]) -> ast.Tuple:
    sizes: list[ast.expr] = []
    for shape in shapes:
        sizes += shape.elts if isinstance(shape, ast.Tuple) else [ast.Starred(shape)]
    return ast.Tuple(sizes)
