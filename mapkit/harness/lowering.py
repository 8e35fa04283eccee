"""Turns the steps of a case into programs, for a runtime that compiles whole graphs."""

import ast
from collections.abc import Iterator
from typing import Any

from mapkit._base.dtypes import Array
from mapkit._spec.model import Spec
from mapkit.harness.program import Element, Input, Output, Program, Stack, Step
from mapkit.harness.scope import Scope
from mapkit.harness.steps import loops_of, only, used_by
from mapkit.harness.tensors import Json


def scripts_of(steps: list[Json]) -> Iterator[tuple[list[int], list[Json]]]:
    """An error ends a program. So one script has the valid steps, and one leads up to each error.

    Each comes with the numbers that its steps have in the case.
    """
    valid = [number for number, step in enumerate(steps) if "error" not in step]
    if valid:
        yield valid, only(steps, valid)
    for failing in (number for number, step in enumerate(steps) if "error" in step):
        numbers = [*(number for number in valid if number < failing), failing]
        yield numbers, only(steps, numbers)


def lower(steps: list[Json], spec: Spec, scope: Scope, is_model: bool = False) -> Program:
    """The program of a script. Every step leads to an output, so that none is dead code.

    A model gives only its last results: nothing of a step whose outputs another step uses.
    """
    loops, inputs = loops_of(steps), list[Array]()
    in_loops = {n for x in loops for n in range(x.start, x.start + x.length * x.count)}
    handed_on = {output for loop in loops for output in loop.results}
    # A loop's counter is written out as constants, so that it adds no input for each turn.
    counters = {
        (number + turn * loop.length, name)
        for loop in loops
        for number, name in loop.counters
        for turn in range(loop.count)
    }

    def lowered(argument: Json, is_constant: bool) -> Any:
        match argument:
            case {"output": [step, position]}:
                return Output(step, position)
            case {"element": [handles, position]}:
                return Element(lowered(handles, is_constant), position)
            case {"stack": parts}:
                return Stack(tuple(lowered(part, is_constant) for part in parts))
            case {"list": items}:
                return [lowered(item, is_constant) for item in items]
            case {"tensor": _} if not is_constant:
                inputs.append(scope.resolve(argument))
                return Input(len(inputs) - 1)
        return scope.resolve(argument)

    calls = []
    for number, step in enumerate(steps):
        arguments = {
            name: lowered(argument, name in spec.constant_inputs or (number, name) in counters)
            for name, argument in step["arguments"].items()
        }
        calls.append(Step(step["op"], arguments))
    outputs = []
    intermediate = {used.step for step in steps for used in used_by(step)} if is_model else set()
    for output, reader in _results(steps, spec):
        if output.step in in_loops and output not in handed_on:
            continue
        if reader is None and output.step in intermediate:
            continue
        if reader is not None:
            calls.append(Step(reader, {spec.ops[reader].inputs[0].name: output}))
        outputs.append(output if reader is None else Output(len(calls) - 1, 0))
    return Program(tuple(calls), tuple(inputs), tuple(outputs), tuple(loops))


def _results(steps: list[Json], spec: Spec) -> Iterator[tuple[Output, str | None]]:
    """Each tensor that a step gives, and each handle that nothing reads, with an op that would."""
    unread: dict[Output, str | None] = {}
    for number, step in enumerate(steps):
        readers = _readers(step, spec)
        for handle in used_by(step):
            if readers:
                unread.pop(handle, None)
            elif "handle" in steps[handle.step]["outputs"][handle.position]:  # a table is changed
                unread[handle] = _readers(steps[handle.step], spec)[handle.position]
        for position, reader in enumerate(readers):
            if "outputs" in step and "tensor" in step["outputs"][position]:
                yield Output(number, position), None
            else:
                unread[Output(number, position)] = reader
    yield from unread.items()


def _readers(step: Json, spec: Spec) -> list[str | None]:
    """For each of the step's outputs, the op that reads it back if it is a known kind of handle."""
    op, readers = spec.ops.get(step["op"]), list[str | None]()
    for output in op.outputs if op else ():
        dtype, is_scalar = ast.unparse(output.dtype), ast.unparse(output.shape) == "[]"
        kind = op.family if op and dtype == "variant" else dtype
        readers.append(spec.read_back.get(kind) if is_scalar else None)
    if op and any(output.count for output in op.outputs):
        readers = readers[:1]  # a call that fails has no count, and every list has a first tensor
    if "outputs" in step and len(readers) != len(step["outputs"]):
        return [None] * len(step["outputs"])
    return readers
