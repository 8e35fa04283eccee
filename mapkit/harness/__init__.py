"""Runs conformance cases against a backend."""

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

__all__ = ["Element", "Input", "Loop", "Output", "Program", "Stack", "Step", "Unsupported"]
