"""Writes conformance/cases: for each op, every case that its spec entry implies."""

import ast
import functools
import json
import logging
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from mapkit._base import dtypes
from mapkit._base.dtypes import DType
from mapkit._spec.model import Constraint, Op, Script, Spec, SpecError, blame
from mapkit.codegen.bounds import with_tolerances
from mapkit.codegen.gradient_cases import NoGradient, with_gradients
from mapkit.codegen.marks import Comparison, mark_as_core
from mapkit.codegen.pruning import Pruner
from mapkit.codegen.replaying import Replayer, tensors_of
from mapkit.codegen.scripts import CaseBuilder, default_arguments
from mapkit.codegen.widening import Widener
from mapkit.harness.cases import FORMAT_VERSION
from mapkit.harness.reference.interpreter import Interpreter
from mapkit.harness.scope import Scope, flat_arguments
from mapkit.harness.steps import loops_of, with_dtype_renamed
from mapkit.harness.tensors import Json

_WITHOUT_LITERALS = (dtypes.variant, dtypes.resource, dtypes.BFLOAT16)


def emit_cases(spec: Spec, comparison: Comparison | None) -> dict[str, str]:
    interpreter = Interpreter(spec)
    with tempfile.TemporaryDirectory(prefix="mapkit-") as directory:
        files = {
            f"{op.name}.json": _cases(_OpCases(op, interpreter, Path(directory)).all(), spec)
            for op in spec.canonical_ops
        }
    mark = comparison.mark if comparison else mark_as_core
    mark([case for cases in files.values() for case in cases])
    return {name: _document(cases) for name, cases in files.items()}


def _cases(scripts: Iterator[tuple[str, list[Json]]], spec: Spec) -> list[Json]:
    """The cases, followed by a shape inference case for each example, dtype and alias case."""
    cases: list[Json] = [
        {"name": name, "steps": [_with_defaults(x, spec) for x in with_tolerances(steps, spec)]}
        for name, steps in scripts
    ]
    return cases + [
        {"name": f"{op}/shapes/{rest}", "shapes_of": case["name"]}
        for case in cases
        for op, kind, rest in [case["name"].split("/")]
        if kind in ("example", "dtype", "alias") and any("outputs" in s for s in case["steps"])
    ]


def _with_defaults(step: Json, spec: Spec) -> Json:
    """A runner then needs no spec, to know what an attr is that the script left out."""
    given = step["arguments"]
    return {**step, "arguments": given | default_arguments(spec.ops[step["op"]]) | given}


def _document(cases: list[Json]) -> str:
    """JSON with one step on each line, which keeps diffs readable."""
    listed = []
    for case in cases:
        head = json.dumps({key: value for key, value in case.items() if key != "steps"})
        steps = [" " + json.dumps(step, separators=(",", ":")) for step in case.get("steps", ())]
        listed.append(head[:-1] + ', "steps": [\n' + ",\n".join(steps) + "\n]}" if steps else head)
    return f'{{"format": {FORMAT_VERSION}, "cases": [\n' + ",\n".join(listed) + "\n]}\n"


class _OpCases:
    def __init__(self, op: Op, interpreter: Interpreter, directory: Path) -> None:
        self.op = op
        self.spec = interpreter.spec
        self.interpreter = interpreter
        self.directory = directory
        self.typed_examples: dict[tuple[str, DType], tuple[list[Json], list[Json]]] = {}
        self.first = next(iter(op.examples.values()))
        self.usual = {name: self.spec.dtype_sets[members][0] for name, members in op.varied.items()}

    def builder(self, **bound: DType) -> CaseBuilder:
        return CaseBuilder(self.interpreter, Scope(self.directory), self.usual | bound)

    def pruner(self, steps: list[Json]) -> Pruner:
        return Pruner(steps, self.interpreter, self.directory)

    def first_example(self, builder: CaseBuilder) -> list[Json]:
        builder.run(self.first, self.first.statements)
        return builder.steps

    @functools.cached_property
    def needed(self) -> list[int]:
        """The steps of the first example that show the op at work."""
        steps = self.first_example(self.builder())
        pruner = self.pruner(steps)
        wanted = pruner.call_of(self.op, [dtype.name for dtype in self.usual.values()])
        return pruner.needed_by(wanted or range(len(steps)))

    def shortest_example(self, builder: CaseBuilder) -> list[Json]:
        return self.pruner(self.first_example(builder)).only(self.needed)

    def script(self, script: Script) -> list[Json]:
        builder = self.builder()
        builder.run(script, script.statements)
        if not builder.steps:
            raise SpecError(script.where, "an example must call an op")
        with blame(script.where):
            loops_of(builder.steps)
        return builder.steps

    def all(self) -> Iterator[tuple[str, list[Json]]]:
        op = self.op
        for name, script in op.examples.items():
            yield f"{op.name}/example/{name}", (example := self.script(script))
            if op.differentiable and (weighted := self.gradient(script, example)):
                yield f"{op.name}/gradient/{name}", weighted
        for name, script in op.models.items():
            yield f"{op.name}/model/{name}", self.script(script)
        for constraint in op.all_constraints:
            if constraint.violate:
                steps = self.violation(constraint, constraint.violate)
                yield f"{op.name}/violation/{constraint.name}", steps
        for variable, members in op.varied.items():
            if not any(_mentions(statement, variable) for statement in self.first.statements):
                raise SpecError(self.first.where, f"the first example must use {variable}")
            for dtype in self.spec.dtype_sets[members]:
                if dtype in (dtypes.variant, dtypes.resource):  # they have no literals
                    continue
                yield f"{op.name}/dtype/{variable}={dtype.name}", self.with_dtype(variable, dtype)
        steps = self.shortest_example(self.builder())
        arguments = [
            a for step in steps if step["op"] == op.name for a in flat_arguments(step).values()
        ]
        arrays = [each["tensor"] for each in arguments if each.get("tensor", {}).get("shape")]
        for array in arrays:
            array["strided"] = True
        if arrays:
            yield f"{op.name}/layout/non_contiguous", steps
        for alias in self.spec.aliases_of(op):
            builder = self.builder()
            builder.renamed[op.name] = alias.name
            yield f"{alias.name}/alias/{op.name}", self.shortest_example(builder)

    @functools.cached_property
    def gradient_dtype(self) -> str:
        """float32, unless the first example gives only float64."""
        outputs = [
            x for step in self.first_example(self.builder()) for x in step.get("outputs", ())
        ]
        names = {output["tensor"]["dtype"] for output in outputs if "tensor" in output}
        return "float64" if "float64" in names and "float32" not in names else "float32"

    def gradient(self, script: Script, example: list[Json]) -> list[Json] | None:
        """The first example must give a gradient case, so that every rule is tested."""
        scope = Scope(self.directory)
        with blame(script.where):
            try:
                steps = with_gradients(example, self.interpreter, scope, self.gradient_dtype)
            except NoGradient as reason:
                if script is self.first:
                    cause = f"the first example must give a gradient case, but {reason}"
                    raise ValueError(f"{cause}. Put an example with other numbers first") from None
                note = "%s:%d: this example gives no gradient case, since %s"
                logging.getLogger(__name__).warning(note, *script.where, reason)
                return None
        if steps is None and script is self.first:
            raise SpecError(script.where, "a gradient must flow in the first example")
        return steps

    def with_dtype(self, variable: str, dtype: DType) -> list[Json]:
        """The first example in this dtype, with numbers that need all of it, if any show that."""
        members = self.spec.dtype_sets[self.op.varied[variable]]
        literal = [each for each in members if each not in _WITHOUT_LITERALS]
        stand_in = dtype
        if dtype is dtypes.BFLOAT16:  # so that generating does not need ml_dtypes
            stand_in = dtypes.float64 if dtypes.float64 in members else dtypes.float16
        scripts = self.examples_in(variable, stand_in)
        other = next((each for each in literal if each != stand_in), None)
        steps = scripts[0]
        if other is not None:
            replayer = Replayer(self.interpreter, self.directory)
            pairs = zip(scripts, self.examples_in(variable, other), strict=True)
            wideners = [Widener(replayer, own, others, dtype.name) for own, others in pairs]
            # A variable of integers alone that no output has is taken to hold positions or sizes.
            if any("int" not in each.name for each in members) or wideners[0].gives_data:
                steps = next(filter(None, (each.widened() for each in wideners)), steps)
        if dtype is not dtypes.BFLOAT16:
            return steps
        with blame(self.first.where):
            return _in_bfloat16(steps, stand_in.name, self.spec)

    def examples_in(self, variable: str, dtype: DType) -> tuple[list[Json], list[Json]]:
        """The fewest steps of the first example that show the op at work; and all valid ones."""
        if (variable, dtype) not in self.typed_examples:
            builder = self.builder(**{variable: dtype})
            builder.checks_results = False
            pruner = self.pruner(steps := self.first_example(builder))
            valid = [number for number, step in enumerate(steps) if "error" not in step]
            self.typed_examples[variable, dtype] = pruner.only(self.needed), pruner.only(valid)
        return self.typed_examples[variable, dtype]

    def violation(self, constraint: Constraint, violate: Script) -> list[Json]:
        """The first example, with a bad call before its own. A table must then go on as usual."""
        position, call = self.own_call()
        *setup, last = violate.statements
        builder = self.builder()
        builder.run(self.first, self.first.statements[:position])
        builder.run(violate, setup)
        with blame(violate.place_of(last)):
            match last:
                case ast.Expr(ast.Call(args=[], keywords=[_, *_] as overrides)):
                    builder.expect_refusal(call, constraint.name, overrides)
                case _:
                    raise ValueError("a violation ends with arguments, as in `keys=[1], values=2`")
        wanted = [len(builder.steps) - 1]
        builder.run(self.first, self.first.statements[position:])
        pruner = self.pruner(builder.steps)
        if any(ast.unparse(x.convert_to) == "resource" for x in self.op.inputs if x.convert_to):
            wanted += pruner.call_of(self.op, (), start=wanted[0])
        return pruner.only(pruner.needed_by(wanted))

    def own_call(self) -> tuple[int, ast.Call]:
        for position, statement in enumerate(self.first.statements):
            for node in ast.walk(statement):
                if isinstance(node, ast.Call) and ast.unparse(node.func) == self.op.name:
                    return position, node
        raise SpecError(self.first.where, f"the first example must call {self.op.name}")


def _in_bfloat16(steps: list[Json], stand_in: str, spec: Spec) -> list[Json]:
    """The steps, with bfloat16 in place of the dtype that stood in for it."""
    steps = with_dtype_renamed(steps, stand_in, "bfloat16")
    for tensor in tensors_of(with_tolerances(steps, spec)).values():
        is_exact = tensor["dtype"] == "bfloat16" and "tolerance" not in tensor
        for number in tensor["data"] if is_exact else ():
            if np.float32(number).view(np.uint32) & 0xFFFF:  # bfloat16 is the upper half
                raise ValueError(f"the first example needs numbers that bfloat16 holds: {number}")
    return steps


def _mentions(statement: ast.stmt, name: str) -> bool:
    return any(isinstance(node, ast.Name) and node.id == name for node in ast.walk(statement))
