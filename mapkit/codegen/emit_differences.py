"""Writes docs/tensorflow.md: the porting guide, and the table of differences."""

from mapkit._spec.model import Spec
from mapkit.codegen.emit_docs import table
from mapkit.codegen.marks import Comparison, Difference

_PAGE = """\
<!-- Written by `mapkit generate` from spec/tensorflow.yaml. Do not edit. -->

# Coming from TensorFlow

{guide}
## Differences

Check the tables below for behaviour that your program relies on. They compare mapkit with
TensorFlow {version} on a CPU. Each row is shown by [conformance cases](conformance.md#tensorflow)
that are run on both, unless TensorFlow's result is undefined; the first of them is named."""

_TITLES = {
    "fix": "Where TensorFlow is wrong",
    "differs": "Where mapkit chooses otherwise",
    "extension": "What TensorFlow lacks or refuses",
}


def emit_differences(spec: Spec, comparison: Comparison) -> str:
    def row(difference: Difference) -> list[str]:
        first, *others = comparison.cases[difference.name]
        cases = f"`{first}`" + (f" and {len(others)} more" if others else "")
        return [
            cell.replace("|", "\\|") for cell in (difference.tensorflow, difference.mapkit, cases)
        ]

    parts = [_PAGE.format(guide=comparison.guide, version=comparison.version)]
    for mark, title in _TITLES.items():
        rows = [row(each) for each in comparison.differences if each.mark == mark]
        parts += [f"### {title}: `{mark}`", table(["TensorFlow", "mapkit", "Cases"], rows)]
    if comparison.fewer_handles:
        ops = ", ".join(f"`{name}`" for name in comparison.fewer_handles)
        parts.append(
            f"These ops refuse a map, a list or a table where TensorFlow takes one: {ops}."
        )
    own = [f"`{op.name}`" for op in spec.canonical_ops if op.name not in comparison.ops]
    parts.append(f"Ops of mapkit's own: {', '.join(own)}.")
    return "\n\n".join(parts) + "\n"
