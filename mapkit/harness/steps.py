"""How the steps of a case refer to each other: through outputs, and as the turns of a loop."""

import json
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from mapkit.harness.program import Loop, Output
from mapkit.harness.tensors import Json


def references(argument: Json) -> Iterator[Output]:
    """The earlier outputs that an argument is made of."""
    match argument:
        case {"output": [step, position]}:
            yield Output(step, position)
        case {"element": [handles, _]}:
            yield from references(handles)
        case {"stack": parts} | {"list": parts}:
            for part in parts:
                yield from references(part)


def used_by(step: Json) -> set[Output]:
    return {each for argument in step["arguments"].values() for each in references(argument)}


def renumbered(argument: Json, number_of: Callable[[int], int]) -> Json:
    match argument:
        case {"output": [step, position]}:
            return {"output": [number_of(step), position]}
        case {"element": [handles, position]}:
            return {"element": [renumbered(handles, number_of), position]}
        case {"stack": parts} | {"list": parts}:
            return {next(iter(argument)): [renumbered(part, number_of) for part in parts]}
    return argument


def only(steps: Sequence[Json], numbers: Sequence[int]) -> list[Json]:
    """The steps with these numbers, renumbered. They must use no output of the other steps."""
    number_of = {old: new for new, old in enumerate(numbers)}.__getitem__

    def moved(step: Json) -> Json:
        arguments = {name: renumbered(x, number_of) for name, x in step["arguments"].items()}
        return {**step, "arguments": arguments}

    return [moved(steps[number]) for number in numbers]


def with_dtype_renamed(steps: list[Json], old: str, new: str) -> list[Json]:
    """A copy, in which each tensor and dtype attr of the dtype `old` has the dtype `new`."""

    def renamed(part: Json) -> Json:
        return {**part, "dtype": new} if part.get("dtype") == old else part

    copy: list[Json] = json.loads(json.dumps(steps), object_hook=renamed)
    return copy


def loops_of(steps: Sequence[Json]) -> list[Loop]:
    """Raises ValueError if steps that are said to be a loop's turns could not run as one."""
    return [_loop_at(steps, number) for number, step in enumerate(steps) if "loop" in step]


def _loop_at(steps: Sequence[Json], start: int) -> Loop:
    length, count = steps[start]["loop"]["length"], steps[start]["loop"]["count"]
    stop = start + length * count
    if length < 1 or count < 2 or stop > len(steps):
        raise ValueError("a loop needs two turns or more, of one step or more, within the case")
    if any("loop" in step for step in steps[start + 1 : stop]):
        raise ValueError("a loop cannot hold another")
    counters, carried = [], {}
    for number in range(start, start + length):
        turns = steps[number:stop:length]
        if len({(x["op"], *x["arguments"]) for x in turns}) > 1 or any("error" in x for x in turns):
            raise ValueError("the turns of a loop must make the same calls, and none may fail")
        for name in turns[0]["arguments"]:
            given = [turn["arguments"][name] for turn in turns]
            if given == [_counter(turn) for turn in range(count)]:
                counters.append((number, name))
            elif (output := _carried(given, start, length)) is not None:
                carried[number, name] = output
    loop = Loop(start, length, count, tuple(counters), carried)
    later = {each for step in steps[stop:] for each in used_by(step) if start <= each.step < stop}
    if later.difference(loop.results):
        raise ValueError("after a loop, only what its turns hand on may be used")
    return loop


def _counter(turn: int) -> Json:
    return {"tensor": {"dtype": "int32", "shape": [], "data": [turn]}}


def _carried(given: list[Json], start: int, length: int) -> Output | None:
    """The first turn's output that the next turn takes as this argument, if there is one."""

    def moved(argument: Any, turns: int) -> Json:
        return renumbered(argument, lambda step: step + turns * length * (step >= start))

    if all(each == moved(given[0], turn) for turn, each in enumerate(given)):
        return None  # the argument is the same throughout, or an output of its own turn
    comes_from_before = all(each.step < start for each in references(given[0]))
    is_handed_on = all(each == moved(given[1], turn) for turn, each in enumerate(given[1:]))
    match given[1]:
        case {"output": [step, position]} if start <= step < start + length:
            if comes_from_before and is_handed_on:
                return Output(step, position)
    raise ValueError("between turns, an argument may only count them or come from the turn before")
