"""The spec, parsed and checked. Emitters work from these classes alone."""

import ast
import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from mapkit._base.dtypes import DType
from mapkit._base.messages import readable
from mapkit._base.paths import MAPKIT, Modules


class Location(NamedTuple):
    path: Path
    line: int


class SpecError(Exception):
    def __init__(self, where: Location, cause: str) -> None:
        super().__init__(f"{where.path}:{where.line}: {readable(cause)}")


@contextmanager
def blame(where: Location) -> Iterator[None]:
    """Report a failure or a warning as a fault of the spec, at this place."""
    try:
        with warnings.catch_warnings(action="error"):
            yield
    except SpecError:
        raise
    except Exception as error:
        raise SpecError(where, str(error) or repr(error)) from None


@dataclass(frozen=True)
class Message:
    template: str  # for str.format, with one {} for each field
    fields: tuple[ast.expr, ...]


@dataclass(frozen=True)
class Script:
    """Op calls written as Python statements; see `scripts`."""

    text: str
    statements: tuple[ast.stmt, ...]
    where: Location

    def place_of(self, statement: ast.stmt) -> Location:
        return Location(self.where.path, self.where.line + statement.lineno - 1)


@dataclass(frozen=True)
class Constraint:
    name: str
    require: ast.expr | None  # None if the kernel checks it
    kernel_values: tuple[str, ...]
    raises: str
    message: Message
    static_message: Message | None  # set if shape inference gives a different message
    # Its last statement holds the arguments that replace the first example's. It is None if only a
    # handle would break the constraint, and the spec has no op that makes one.
    violate: Script | None
    where: Location
    each: str | None = None  # a list input, for every `position` of which the rule must hold


@dataclass(frozen=True)
class Attr:
    name: str
    type: str
    is_required: bool
    default: object
    allowed: str | None  # the name of a dtype set
    prefer: ast.expr | None
    is_ignored: bool
    checks: tuple[Constraint, ...]
    mixed_tuples: bool = False


@dataclass(frozen=True)
class Input:
    name: str
    convert_to: ast.expr | None
    binds: str | None  # the dtype attr that this input is the first to use
    checks: tuple[Constraint, ...]  # on its dtype; they run before the next input is converted
    is_list: bool = False
    may_be_empty: bool = False
    mixed_tuples: bool = False  # whether it takes a tuple of mixed kinds, as one string
    allowed: str | None = None  # for a list whose tensors differ in dtype, the set of those

    @property
    def dtype_name(self) -> str:
        return self.allowed or self.binds or ast.unparse(self.convert_to or ast.Name(""))


@dataclass(frozen=True)
class Output:
    name: str
    dtype: ast.expr
    shape: ast.expr
    like: str | None  # the input handle whose facts this one keeps
    carries: Mapping[str, ast.expr]  # the facts that differ, by the helper that reads each
    where: Location
    count: ast.expr | None = None  # for a list of tensors, its length


@dataclass(frozen=True)
class Op:
    name: str
    canonical_name: str  # differs from `name` for an alias
    family: str
    summary: str
    inputs: tuple[Input, ...]
    attrs: tuple[Attr, ...]  # those that the caller gives; the others follow from the inputs
    optional: tuple[str, ...]  # inputs that an alias may leave out
    outputs: tuple[Output, ...]
    is_unordered: bool
    differentiable: tuple[str, ...]  # the inputs that get a gradient
    constraints: tuple[Constraint, ...]
    examples: Mapping[str, Script]
    varied: Mapping[str, str]  # dtype variable of the first example -> dtype set
    where: Location
    models: Mapping[str, Script] = field(default_factory=dict)  # shaped like parts of real models
    tolerance: float = 0  # the relative error that a float32 result may have

    @property
    def kernel(self) -> str:
        return re.sub(r"(?<!^)(?=[A-Z])", "_", self.canonical_name).lower()

    @property
    def kernel_arguments(self) -> list[str]:
        used = [attr.name for attr in self.attrs if not attr.is_ignored]
        return [each.name for each in self.inputs] + used

    @property
    def parameters(self) -> list[str]:
        """The names of the arguments that may be given by position."""
        inputs = [each.name for each in self.inputs if each.name not in self.optional]
        return inputs + [attr.name for attr in self.attrs]

    @property
    def all_constraints(self) -> list[Constraint]:
        """Every constraint, in the order of checking. Those that the kernel checks come last."""
        arguments: list[Attr | Input] = [*self.attrs, *self.inputs]
        return [check for each in arguments for check in each.checks] + list(self.constraints)

    @property
    def rules(self) -> list[ast.expr]:
        """Every rule of the op, with the fields of its messages."""
        rules = [each.convert_to for each in self.inputs]
        for check in self.all_constraints:
            static = check.static_message.fields if check.static_message else ()
            rules += [check.require, *check.message.fields, *static]
        for output in self.outputs:
            rules += [output.dtype, output.shape, output.count, *output.carries.values()]
        return [rule for rule in rules if rule]


@dataclass(frozen=True)
class Spec:
    ops: Mapping[str, Op]  # aliases included
    dtype_sets: Mapping[str, tuple[DType, ...]]
    constant_inputs: frozenset[str] = frozenset()  # the names of those that a compiler must know
    read_back: Mapping[str, str] = field(default_factory=dict)  # the op that reads each handle
    modules: Modules = MAPKIT  # where the ops' code is

    @property
    def canonical_ops(self) -> list[Op]:
        return [op for op in self.ops.values() if op.name == op.canonical_name]

    def aliases_of(self, op: Op) -> list[Op]:
        return [each for each in self.ops.values() if each.canonical_name == op.name != each.name]


def by_output(outputs: Sequence[Output], flat: Sequence[Any]) -> list[Any]:
    """Group an op's results, of which each list among its outputs has an equal share."""
    lists = sum(output.count is not None for output in outputs)
    share, rest = (len(flat) - len(outputs) + lists) // max(lists, 1), iter(flat)
    return [[next(rest) for _ in range(share)] if each.count else next(rest) for each in outputs]
