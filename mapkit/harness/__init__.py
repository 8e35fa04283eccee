"""What a backend of the conformance suite needs: whole programs, and `Unsupported`."""

from mapkit.harness.backends.tracing import to_tensorflow
from mapkit.harness.program import (
    Element,
    Input,
    Loop,
    Output,
    Program,
    Stack,
    Step,
    Unsupported,
)

__all__ = [
    "Element",
    "Input",
    "Loop",
    "Output",
    "Program",
    "Stack",
    "Step",
    "Unsupported",
    "to_tensorflow",
]
