"""What a runtime that compiles whole graphs is given to run."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from mapkit._base.dtypes import Array

Call: TypeAlias = Callable[[str, dict[str, Any]], Sequence[Any]]
Body: TypeAlias = Callable[[Any, list[Any]], list[Any]]
RunLoop: TypeAlias = Callable[[int, Body, list[Any]], Sequence[Any]]


class Unsupported(Exception):
    """Raised by a backend, with the reason, to have the running case counted as skipped.

    It is for a valid call that the runtime says it does not implement, such as an op in some dtype.
    An error for an invalid call, or one that is a fault of the runtime, must be raised as it is.

    Examples
    --------
    >>> from mapkit.harness import Unsupported
    >>> str(Unsupported("there is no kernel for strings"))
    'there is no kernel for strings'
    """


@dataclass(frozen=True)
class Input:
    """An argument that is the program's run-time input at `position`."""

    position: int


@dataclass(frozen=True)
class Output:
    """The output at `position` of the step with this number. Both count from 0."""

    step: int
    position: int


@dataclass(frozen=True)
class Stack:
    """An argument that is a vector of these handles."""

    handles: tuple[Any, ...]


@dataclass(frozen=True)
class Element:
    """An argument that is one handle of a vector of them."""

    handles: Any
    position: int


@dataclass(frozen=True)
class Step:
    """A call of an op. An argument is a constant, an Input, an Output, a Stack or an Element."""

    op: str
    arguments: Mapping[str, Any]


@dataclass(frozen=True)
class Loop:
    """Says that the steps from `start` are `count` turns of a loop, each of `length` steps.

    The other fields name arguments of the first turn, by step and name. Those in `counters` are the
    number of the turn. Those in `carried` are, in each later turn, that output of the turn before.
    """

    start: int
    length: int
    count: int
    counters: tuple[tuple[int, str], ...]
    carried: Mapping[tuple[int, str], Output]

    @property
    def results(self) -> list[Output]:
        """What the last turn hands on, which is all that can be read after the loop."""
        offset = self.length * (self.count - 1)
        return [Output(each.step + offset, each.position) for each in self.carried.values()]


@dataclass(frozen=True)
class Program:
    """Op calls to compile as a whole, and to run once.

    Attributes
    ----------
    steps : tuple of Step
        The calls, with every loop written out. They must take effect in this order: a step that
        changes a table has no output for a later one to depend on.
    inputs : tuple of numpy.ndarray
        The values of the run-time inputs. Compile with their dtypes and shapes alone.
    outputs : tuple of Output
        What to give back, as arrays. For one that is a handle, anything will do. Give None for one
        that the runtime lacks: the others are then compared, and the case is skipped if they match.
    loops : tuple of Loop
        The runs of steps that a runtime with loops should compile as one.
    """

    steps: tuple[Step, ...]
    inputs: tuple[Array, ...]
    outputs: tuple[Output, ...]
    loops: tuple[Loop, ...] = ()

    def trace(self, call: Call, inputs: Sequence[Any], loop: RunLoop | None = None) -> list[Any]:
        """Go through the steps, as a runtime does to build its graph.

        Parameters
        ----------
        call : callable
            `call(op, arguments)` gives a list of the op's outputs. Its arguments are as for a
            backend's method of that name, with the runtime's own values for inputs and outputs.
        inputs : sequence
            The runtime's value for each of `inputs`.
        loop : callable, optional
            `loop(count, body, values)` repeats `values = body(i, values)` for each int32 `i` below
            `count`, and gives the last values. Without it, loops are unrolled.

        Returns
        -------
        list
            The runtime's value for each of `outputs`.
        """
        tracer, number = _Tracer(self.steps, call, inputs), 0
        loops = {each.start: each for each in self.loops}
        while number < len(self.steps):
            if loop is not None and number in loops:
                tracer.run_loop(loops[number], loop)
                number += loops[number].length * loops[number].count
            else:
                tracer.run_step(number, {})
                number += 1
        return list(map(tracer.value, self.outputs))


class _Tracer:
    def __init__(self, steps: Sequence[Step], call: Call, inputs: Sequence[Any]) -> None:
        self._steps, self._call = steps, call
        self._values: dict[Input | Output, Any] = {Input(i): x for i, x in enumerate(inputs)}

    def value(self, argument: Any) -> Any:
        match argument:
            case Input() | Output():
                return self._values[argument]
            case Stack(handles):
                return np.fromiter(map(self.value, handles), object)
            case Element(handles, position):
                return self.value(handles)[position]
            case list():
                return list(map(self.value, argument))
        return argument

    def run_step(self, number: int, given: Mapping[tuple[int, str], Any]) -> None:
        step = self._steps[number]
        arguments = {
            name: given[number, name] if (number, name) in given else self.value(argument)
            for name, argument in step.arguments.items()
        }
        for position, output in enumerate(self._call(step.op, arguments)):
            self._values[Output(number, position)] = output

    def run_loop(self, loop: Loop, run: RunLoop) -> None:
        def body(counter: Any, values: list[Any]) -> list[Any]:
            given = dict.fromkeys(loop.counters, counter)
            given.update(zip(loop.carried, values, strict=True))
            for number in range(loop.start, loop.start + loop.length):
                self.run_step(number, given)
            return list(map(self.value, loop.carried.values()))

        firsts = [self.value(self._steps[number].arguments[name]) for number, name in loop.carried]
        self._values.update(zip(loop.results, run(loop.count, body, firsts), strict=True))
