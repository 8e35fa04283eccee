"""The generated wrappers of mapkit or of a project, as a backend."""

import importlib
from typing import Any

import numpy as np

from mapkit import raw_ops
from mapkit._autodiff.sparse_gradient import SparseGradient
from mapkit._autodiff.tape import GradientTape
from mapkit._base import dtypes
from mapkit._base.dtypes import Array
from mapkit._base.paths import ProjectPaths
from mapkit._inputs.convert import constant, convert
from mapkit._tensor.inference import TensorSpec, eval_shape
from mapkit.harness.backends.interface import EmbeddingProgram, GradientProgram, Placeholder
from mapkit.harness.scope import map_arguments
from mapkit.harness.tensors import flat_outputs


class MapkitBackend:
    _ops: Any = raw_ops

    def __init__(self, project: ProjectPaths | None = None) -> None:
        if project and not project.modules.are_mapkits:
            project.make_importable()
            self._ops = importlib.import_module(f"{project.modules.generated}.raw_ops")

    def supports(self, op: str) -> bool:
        return True  # an op that the suite has and mapkit lacks is a failure

    def call(self, op: str, arguments: dict[str, Any]) -> list[Any]:
        outputs = self._apply(op, arguments)
        return [x if x.dtype in (dtypes.resource, dtypes.variant) else x.numpy() for x in outputs]

    def gradient(
        self, program: GradientProgram, sources: list[Array], weights: list[Array]
    ) -> list[Array | None]:
        return self.embedding_gradient(lambda call, xs, _: program(call, xs), sources, weights)

    def embedding_gradient(
        self, program: EmbeddingProgram, sources: list[Array], weights: list[Array]
    ) -> list[Any]:
        watched = [constant(source) for source in sources]

        def watch(handle: Any) -> None:
            tape.watch(handle)
            watched.append(handle)

        with GradientTape() as tape:
            tape.watch(watched)
            targets = program(self._apply, list(watched), watch)
        return [
            (g.keys, g.values) if isinstance(g, SparseGradient) else g if g is None else g.numpy()
            for g in tape.gradient(targets, watched, weights)
        ]

    def infer(self, op: str, arguments: dict[str, Any]) -> list[Any]:
        specs = map_arguments(
            lambda _, x: TensorSpec(x.shape, x.dtype) if isinstance(x, Placeholder) else x,
            arguments,
        )
        return list(eval_shape(self._apply, op, specs))

    def _apply(self, op: str, arguments: dict[str, Any]) -> list[Any]:
        # Ops never cast a tensor, so pass tensors. Converting makes no copy, so the strides stay.
        tensors = map_arguments(
            lambda name, x: convert(x, None, name) if isinstance(x, np.ndarray) else x, arguments
        )
        return flat_outputs(getattr(self._ops, op)(**tensors))
