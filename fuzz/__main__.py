"""Fuzzes one parser. It exits with 1 if an input fails, and keeps that input."""

import argparse
import faulthandler
import multiprocessing
import resource
import shutil
import sys
import tempfile
import time
import traceback
from collections import Counter
from pathlib import Path

from fuzz import driver

_SECONDS_STUCK = 120  # the limit for a hang in compiled code, where no signal handler runs


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m fuzz", description=__doc__)
    add = parser.add_argument
    add("target", choices=driver.TARGETS)
    add("--seconds", type=float, default=60)
    add("--seed", type=int, default=0)
    add("--memory", type=int, default=1024, metavar="MIB", help="room to grow; 0 under a sanitizer")
    add("--replay", type=Path, metavar="FOLDER", help="check a kept input, and no other")
    options = parser.parse_args()
    if options.replay:
        print(driver.check(driver.target_called(options.target), options.replay))
        return 0
    folder = Path(tempfile.mkdtemp(prefix="mapkit-fuzz-"))
    child = multiprocessing.get_context("fork").Process(target=_fuzz, args=(options, folder))
    child.start()  # in a child process, so that a crash is reported too
    child.join()
    for kept in sorted(folder.iterdir()):
        print(f"Kept {kept}")
    if child.exitcode == 0:
        folder.rmdir()
    return int(child.exitcode != 0)


def _fuzz(options: argparse.Namespace, folder: Path) -> None:
    faulthandler.enable()
    driver.target_called(options.target)
    if options.memory:
        _cap_memory(options.memory << 20)
    outcomes: Counter[str] = Counter()
    kinds: set[tuple[object, ...]] = set()
    start = time.monotonic()
    while (seconds := time.monotonic() - start) < options.seconds:
        faulthandler.dump_traceback_later(_SECONDS_STUCK, exit=True)
        which = options.target, options.seed, outcomes.total(), folder
        try:
            outcomes[driver.try_input(*which)] += 1
        except (Exception, driver.Hang) as error:
            outcomes["FAULT"] += 1
            if driver.kind_of(error) in kinds:
                shutil.rmtree(driver.folder_of(*which), ignore_errors=True)
            else:
                kinds.add(driver.kind_of(error))
                traceback.print_exception(error, limit=-4)
    print(f"{options.target}: {outcomes.total():,} inputs in {seconds:.0f} s, {len(kinds)} faults")
    print(", ".join(f"{count:,} {outcome}" for outcome, count in outcomes.most_common()))
    sys.exit(bool(kinds))


def _cap_memory(room: int) -> None:
    usage = Path("/proc/self/statm")
    if usage.exists():  # other systems do not enforce the cap
        cap = int(usage.read_text().split()[0]) * resource.getpagesize() + room
        resource.setrlimit(resource.RLIMIT_AS, (cap, cap))


if __name__ == "__main__":
    sys.exit(main())
