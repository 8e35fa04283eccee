"""Makes a case from a seed."""

import tempfile
from pathlib import Path
from typing import NamedTuple

from conformance.differential import crosses, lists, maps, sparse, sparse_ops, strings, tables
from conformance.differential.known import KnownDifferences
from conformance.differential.program import Program
from conformance.differential.random_values import RandomValues
from mapkit._base.paths import ProjectPaths
from mapkit._spec.loader import load_spec
from mapkit.codegen.gradient_cases import with_gradients
from mapkit.codegen.marks import Comparison
from mapkit.harness.reference.interpreter import Interpreter
from mapkit.harness.scope import Scope
from mapkit.harness.tensors import Json

_EVERY_GRADIENT = 8  # one seed in this many makes a gradient case
_DIFFERENTIABLE_MIXES = [[lists], [lists], [lists], [maps], [maps, lists], [sparse], [sparse_ops]]
_MIXES = [*_DIFFERENTIABLE_MIXES, *[[tables]] * 4, [maps, lists, tables], [strings], [sparse_ops]]
_MIXES.append([crosses])


class Generated(NamedTuple):
    case: Json
    left_out: list[str]  # for each call left out, the difference that it would show


class Generator:
    def __init__(self) -> None:
        spec_directory = ProjectPaths.of_this_package().spec
        self.comparison = Comparison(spec_directory)
        self._interpreter = Interpreter(load_spec(spec_directory))
        self._known = KnownDifferences(self.comparison)

    def generate(self, seed: int) -> Generated:
        rng = RandomValues(seed, for_gradients=seed % _EVERY_GRADIENT == 0)
        families = rng.choice(_DIFFERENTIABLE_MIXES if rng.for_gradients else _MIXES)
        length = rng.randint(3, 10 if rng.for_gradients or families == [sparse] else 20)
        with tempfile.TemporaryDirectory(prefix="mapkit-") as directory:
            program = Program(rng, self._interpreter, self._known, Path(directory))
            while len(program.steps) < length:
                rng.choice(families).add_call(program)
            steps = program.steps
            if rng.for_gradients:
                steps = with_gradients(steps, self._interpreter, Scope(Path(directory))) or steps
        return Generated(
            {"name": f"Random/seed/{seed}", "mark": "core", "steps": steps}, program.left_out
        )
