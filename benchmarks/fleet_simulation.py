"""Simulate a fleet against the real scheduler and database: `python -m benchmarks.fleet_simulation [SCENARIO...]`."""

import argparse
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from fleet import scenarios, simulate


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="SCENARIO", help=", ".join(scenarios(1, 1)))
    parser.add_argument("--volunteers", type=int, default=1000)
    parser.add_argument("--units", type=int, default=100_000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    known = scenarios(options.volunteers, options.units)
    for name in options.names or known:
        started = time.process_time()
        with tempfile.TemporaryDirectory() as folder:
            tally = simulate(replace(known[name], seed=options.seed), Path(folder))
        print(
            f"{name}: {'all validated' if tally.done else 'NOT ALL VALIDATED'} in {tally.hours:.1f} virtual hours"
            f" ({time.process_time() - started:.0f} s of CPU)\n"
            f"  a unit took {tally.computations:.3f} computations and {tally.attempts:.3f} attempts\n"
            f"  accounts that gave a wrong answer: {dict(tally.liars)}; caught: {dict(tally.caught)}\n"
            f"  wrong results ever accepted: {dict(tally.wrong_accepted)}; left at the end: {dict(tally.wrong_left)},"
            f" of which from caught accounts: {tally.wrong_left_of_caught}",
            flush=True,
        )


if __name__ == "__main__":
    main()
