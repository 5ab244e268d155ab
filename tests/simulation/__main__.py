"""Run schedules until one fails: `python -m tests.simulation --help`."""

import argparse
import gc
import signal
import sys
import time
from collections import Counter
from contextlib import nullcontext

from tests.simulation.planted import PLANTED
from tests.simulation.schedule import simulate
from tests.simulation.story import failure, story

_SPINNING_AFTER_CPU_S = 60


def main():
    parser = argparse.ArgumentParser("python -m tests.simulation", description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="the first seed")
    parser.add_argument("--schedules", type=int, default=1, help="how many seeds to run")
    parser.add_argument("--trace", action="store_true", help="print all that happens")
    parser.add_argument("--plant", choices=PLANTED, help="break the engine in this way first")
    asked = parser.parse_args()
    if asked.schedules < 1:
        parser.error("--schedules must be at least 1")

    gc.freeze()  # Or the collector would walk every imported module again and again.
    gc.set_threshold(50_000)
    seen = Counter()
    signal.signal(
        signal.SIGVTALRM, lambda *_: sys.exit(failure(seed, ["the schedule ends"], asked.plant))
    )
    with PLANTED[asked.plant]() if asked.plant else nullcontext():
        for done, seed in enumerate(range(asked.seed, asked.seed + asked.schedules), 1):
            signal.setitimer(signal.ITIMER_VIRTUAL, _SPINNING_AFTER_CPU_S)
            try:
                weather = simulate(seed)
            except Exception as error:
                error.add_note(failure(seed, [repr(error)], asked.plant))
                raise
            if asked.trace:
                print(story(weather))
            if weather.violations:
                sys.exit(failure(seed, weather.violations, asked.plant))
            seen.update(weather.seen)
            if done % 5_000 == 0:
                print(f"{done:,} passed", file=sys.stderr)
    if not asked.trace:
        print("\n".join(f"{count:>12,}  {what}" for what, count in sorted(seen.items())))
    print(f"{asked.schedules:,} passed, in {time.process_time():.0f} s of CPU", file=sys.stderr)


main()
