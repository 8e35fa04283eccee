"""Pass 2,000 watched, ready tensors of 16 float32 through a list or a map one at a time, stack
them, and take the gradient for each. Both libraries run eagerly. Their results and gradients are
checked against the known answer.
"""

from collections.abc import Iterator

from benchmarks.containers import MAPKIT_LIBRARY, PROGRAMS, tensorflow_library
from benchmarks.report import MAPKIT, Row, speedup
from benchmarks.timing import race

STEPS = 2_000
TARGETS = [20, 30]  # the least speed-up of each program


def run() -> Iterator[Row]:
    libraries = {MAPKIT: MAPKIT_LIBRARY, "TensorFlow": tensorflow_library()}
    for (work, program), target in zip(PROGRAMS.items(), TARGETS, strict=True):
        contenders = {name: program(library, STEPS) for name, library in libraries.items()}
        yield speedup(f"{STEPS:,} {work}", race(contenders, rounds=5), at_least=target)
