"""Figures, their targets, and the Markdown that shows them."""

import importlib
import importlib.metadata
import os
import platform
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

MAPKIT = "mapkit"


def show_seconds(seconds: float) -> str:
    if seconds < 1e-6:
        return f"{seconds * 1e9:,.1f} ns"
    return f"{seconds * 1e3:,.1f} ms" if seconds >= 1e-3 else f"{seconds * 1e6:,.2f} us"


@dataclass(frozen=True)
class Row:
    """One line of a table: `figures` maps mapkit and each peer to its measurement."""

    work: str
    figures: Mapping[str, float]
    ratio: str = ""
    target: str = ""
    met: bool | None = None
    show: Callable[[float], str] = show_seconds


def speedup(
    work: str,
    times: Mapping[str, float],
    against: Iterable[str] | None = None,
    at_least: float | None = None,
) -> Row:
    """How many times as fast mapkit is as the fastest of the peers `against`, by default all."""
    peer = min(set(against or times) & set(times) - {MAPKIT}, key=times.__getitem__)
    ratio = times[peer] / times[MAPKIT]
    text = f"{ratio:.2f}x {peer}"
    if at_least is None:
        return Row(work, times, text)
    return Row(work, times, text, f"at least {at_least:g}x", ratio >= at_least)


def slowdown(work: str, times: Mapping[str, float], against: str, at_most: float) -> Row:
    """How many times as long mapkit takes as `against`."""
    ratio = times[MAPKIT] / times[against]
    return Row(work, times, f"{ratio:.2f}x as long", f"at most {at_most:g}x", ratio <= at_most)


def table(rows: Sequence[Row]) -> str:
    names = list(dict.fromkeys(name for row in rows for name in row.figures))
    names.sort(key=lambda name: name != MAPKIT)
    lines = [["Work", *names, "Ratio", "Target", "Result"]]
    for row in rows:
        figures = [row.show(row.figures[name]) if name in row.figures else "" for name in names]
        result = {True: "met", False: "MISSED", None: ""}[row.met]
        lines.append([row.work, *figures, row.ratio, row.target, result])
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)


def describe_machine(packages: Iterable[str]) -> str:
    import mapkit as mk

    versions = ", ".join(f"{package} {_version(package)}" for package in packages)
    return (
        f"- CPU: {_cpu_name()}, {os.cpu_count()} logical cores, {platform.system()}\n"
        f"- mapkit threads: {mk.get_num_threads()}\n"
        f"- Python {platform.python_version()}, {versions}"
    )


def _cpu_name() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    if cpuinfo.exists():
        for line in cpuinfo.read_text().splitlines():
            if line.startswith("model name"):
                return line.partition(":")[2].strip()
    return platform.processor() or platform.machine()


def _version(package: str) -> str:
    try:
        return importlib.metadata.version(package)
    except importlib.metadata.PackageNotFoundError:  # installed under another name, or not at all
        return getattr(importlib.import_module(package), "__version__", "(checkout)")
