"""Gives a dtype case numbers that need its whole dtype, in place of the example's small ones.

Several maps of the example's numbers are tried. The first one is kept with which the reference
gives another result when every tensor of the dtype is narrowed, as a careless runtime would do.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from mapkit._base.dtypes import Array
from mapkit.codegen.bounds import FEW_ROUNDINGS, tolerance_after, tolerant, with_tolerances
from mapkit.codegen.replaying import Change, Place, Replayer, numbers_at, tensors_of
from mapkit.harness.comparison import compare_outputs
from mapkit.harness.tensors import Json, decode_tensor

_ALL_DIGITS = 1.001  # no binary float holds it, so a product with it fills the significand
_BEYOND_FLOAT16 = 2.0**20
_NUDGE = 2.0**-5  # of a number, to see how much of a result is owed to it


class Widener:
    """Widens one script. For bfloat16, the script is in float64."""

    def __init__(
        self, replayer: Replayer, steps: list[Json], other: list[Json], dtype: str
    ) -> None:
        """`other` is the same script in another dtype of the variable.

        That tells the variable's tensors from those that only share its dtype, such as indices.
        """
        self._replayer, self._steps, self._dtype = replayer, steps, dtype
        own, others = tensors_of(steps), tensors_of(other)
        self._places = {at for at, x in own.items() if x["dtype"] != others.get(at, x)["dtype"]}
        self._inputs = {at for at in self._places if isinstance(at[1], str)}
        self._outputs = sorted(self._places - self._inputs)

    @property
    def has_data(self) -> bool:
        return self._dtype not in ("string", "bool") and any(numbers_at(self._steps, self._places))

    @property
    def gives_data(self) -> bool:
        return bool(self._outputs)

    def widened(self) -> list[Json] | None:
        """The steps with wide numbers, or None if no such numbers show a narrowed dtype."""
        for change in self._changes() if self.has_data else ():
            wide = self._replayer.with_numbers_changed(self._steps, self._places, change)
            if wide is None or not _has_same_form(self._steps, wide):
                continue
            wide = wide if "int" in self._dtype else self._with_bounds(wide)
            if self._needs_dtype(wide):
                return wide
        return None

    def _changes(self) -> Iterator[Change]:
        """First those for numbers that the outputs show; last, one for keys, which only collide."""
        if self._dtype == "bfloat16":  # its point is its range, in which a curve would go flat
            if not tolerance_after(self._steps, self._replayer.spec):
                yield lambda x: x * _BEYOND_FLOAT16
        elif self._dtype.startswith("complex"):
            yield lambda x: x * complex(_ALL_DIGITS, 0.7) if x else x
            yield lambda x: complex(0, x.real)
        elif self._dtype.startswith("float"):
            limits = np.finfo(self._dtype)
            yield lambda x: x * _ALL_DIGITS
            yield lambda x: x * _ALL_DIGITS * 2.0 ** (limits.nmant // 2)  # for an op that prints
            yield lambda x: 1 + x * float(limits.eps)
        elif (degree := self._degree()) is not None:
            largest = max(map(abs, numbers_at(self._steps, self._places)))
            room = int(np.iinfo(self._dtype).max) // largest
            limit = room if degree == 1 else int(room ** (1 / degree))
            factor = max(limit - 1, 0) | 1  # odd, so that a product needs its lowest bit too
            yield factor.__mul__
            if not self._outputs:
                yield (1 << 4 * np.dtype(self._dtype).itemsize).__mul__

    def _degree(self) -> int | None:
        """The power with which integer results grow: 1 for a sum, 2 for a product of two.

        None if doubling the numbers breaks a call or changes a shape, as it does with sizes.
        """
        doubled = self._replayer.with_numbers_changed(self._steps, self._places, (2).__mul__)
        if doubled is None or not _has_same_form(self._steps, doubled):
            return None
        old, new = (numbers_at(steps, self._outputs) for steps in (self._steps, doubled))
        growth = [abs(y) / max(abs(x), 1) for x, y in zip(old, new, strict=True)]
        return math.ceil(math.log2(max([2, *growth])))

    def _with_bounds(self, steps: list[Json]) -> list[Json]:
        """Give a tolerance to each output whose floats were computed, and not only moved.

        Where terms cancel, the error goes by the terms and not by what is left of them. Nudging
        each number in turn shows how large its terms are.
        """
        runs = [steps]
        for number in dict.fromkeys(filter(None, numbers_at(steps, sorted(self._inputs)))):
            nudged = self._replayer.with_numbers_changed(steps, self._places, _nudge_of(number))
            if nudged is not None and _has_same_form(steps, nudged):
                runs.append(nudged)
        given = [{0, *numbers_at(run, self._inputs)} for run in runs]
        result = [{**step, "outputs": list(step["outputs"])} for step in steps]
        for place in self._outputs:
            found = [numbers_at(run, [place]) for run in runs]
            if all(set(numbers) <= own for numbers, own in zip(found, given, strict=True)):
                continue
            with np.errstate(all="ignore"):
                terms = abs(np.array(found) - found[0]).sum(axis=0) / _NUDGE
            size = float(terms[np.isfinite(terms)].max(initial=0))
            tolerance = max(FEW_ROUNDINGS, tolerance_after(steps, self._replayer.spec))
            outputs, position = result[place[0]]["outputs"], int(place[1])
            outputs[position] = tolerant(outputs[position], tolerance, size, self._dtype)
        return result

    def _needs_dtype(self, steps: list[Json]) -> bool:
        cut = self._replayer.with_tensors_changed(steps, self._places, self._narrowed)
        if cut is None:
            return True
        tensors = tensors_of(cut)

        def output(place: Place) -> Array | None:
            array = decode_tensor(tensors[place]) if place in tensors else None
            return self._narrowed(array) if array is not None and place in self._places else array

        return any(
            compare_outputs(step, [output((number, n)) for n in range(len(step["outputs"]))])
            for number, step in enumerate(with_tolerances(steps, self._replayer.spec))
        )

    def _narrowed(self, array: Array) -> Array:
        """Without the imaginary parts, the upper half of an integer, or a float's last digits."""
        if self._dtype.startswith("complex"):
            return array.real.astype(array.dtype)
        if "int" in self._dtype:
            return np.asarray(array & ((1 << 4 * array.itemsize) - 1))
        if self._dtype == "float16":  # to the digits of bfloat16
            return np.asarray(array.view(np.uint16) & np.uint16(0xFFF8)).view(np.float16)
        with np.errstate(all="ignore"):
            narrower = np.float32 if self._dtype == "float64" else np.float16
            return array.astype(narrower).astype(array.dtype)


def _nudge_of(number: Any) -> Change:
    """Equal numbers move together, so that a key is still found."""
    return lambda x: x * (1 + _NUDGE) if x == number else x


def _has_same_form(steps: list[Json], changed: list[Json]) -> bool:
    """Whether the tensors keep their shapes, and no number became zero, as for a missed key."""
    after = tensors_of(changed)
    for place, tensor in tensors_of(steps).items():
        if place not in after or after[place]["shape"] != tensor["shape"]:
            return False
        old, new = (decode_tensor(each).ravel().tolist() for each in (tensor, after[place]))
        if any(x and not y for x, y in zip(old, new, strict=True)):
            return False
    return True
