"""Buys at a fixed rate, whatever the answers, and then checks each player's holdings.

    TWINSTEP_JWT_SECRET=… locust -f loadtest/locustfile.py --headless --host URL --rate 10

It is an open loop, so one Locust user starts every purchase: `--users` has no part in it.
"""

import argparse
import gc
import time
import traceback
import uuid
from collections import Counter
from pathlib import Path

import gevent
from gevent.pool import Group
from locust import User, events, task
from locust.env import Environment

from loadtest.generator.shop import Shop
from loadtest.generator.watch import Watch
from loadtest.plan import PRICE, Observed, Plan, Sample, Target

_PROGRESS_EVERY_S = 10


def add_flags(parser: argparse.ArgumentParser) -> None:
    flags = parser.add_argument_group("Twinstep")
    flags.add_argument("--rate", type=float, default=10, help="Purchases a second.")
    flags.add_argument("--seconds", type=float, default=30, help="How long, after the warm-up.")
    flags.add_argument("--players", type=int, default=24, help="How many to create and fund.")
    flags.add_argument("--product", default="pull_10")
    flags.add_argument("--currency", default="gem")
    flags.add_argument("--price", type=int, default=PRICE)
    flags.add_argument("--events-url", default="", help="Such as ws://127.0.0.1:8000/v1/events.")
    flags.add_argument("--plan", default="", help="A Plan, as JSON, in place of the flags above.")
    flags.add_argument("--samples", default="", help="Write every sample to this JSON file.")


events.init_command_line_parser.add_listener(add_flags)


def plan_from(flags: argparse.Namespace) -> Plan:
    if flags.plan:
        return Plan.model_validate_json(Path(flags.plan).read_bytes())
    if not flags.host:
        raise ValueError("give the API's address with --host")
    target = Target(
        name=flags.product,
        url=flags.host.rstrip("/"),
        events_url=flags.events_url or None,
        product=flags.product,
        currency=flags.currency,
        price=flags.price,
        players=flags.players,
        player_prefix=f"loadtest-{uuid.uuid4().hex[:8]}",
    )
    return Plan.steady([target], flags.rate, flags.rate * flags.seconds)


class Timetable(User):
    fixed_count = 1

    @task
    def run_once(self) -> None:
        environment: Environment = self.environment
        assert environment.parsed_options
        assert environment.runner
        try:
            observed = self._run(plan_from(environment.parsed_options))
            if path := environment.parsed_options.samples:
                Path(path).write_text(observed.model_dump_json())
            print(*observed.discrepancies or ["Every player's holdings match."], sep="\n")
            if observed.discrepancies:
                environment.process_exit_code = 1
        except Exception as error:  # Locust would log it, and start the whole load again.
            print(*traceback.format_exception_only(error), end="")
            environment.process_exit_code = 2
        gevent.spawn(environment.runner.quit).join()

    def _run(self, plan: Plan) -> Observed:
        purchases = sum(stage.purchases for stage in plan.stages)
        shops = [Shop(target, purchases) for target in plan.targets]
        for shop in shops:
            shop.open()
        gc.freeze()
        gevent.sleep(plan.quiet_s)
        began_at_s = time.monotonic()
        with Watch(plan.watch) as watch:
            samples = self._offer(plan, shops, began_at_s)
        gevent.sleep(plan.quiet_s)
        return Observed(
            began_at_s=began_at_s,
            ended_at_s=time.monotonic(),
            samples=samples,
            usage=watch.usage,
            cpu_s=watch.used_s(),
            discrepancies=[line for shop in shops for line in shop.close()],
            remote_tallies=dict(pair for shop in shops for pair in shop.remote_tallies()),
        )

    def _offer(self, plan: Plan, shops: list[Shop], began_at_s: float) -> list[Sample]:
        arrivals, buying, told_at_s = list(plan.arrivals()), Group(), began_at_s
        samples: list[Sample] = []

        def buy(shop: Shop, stage: int, due_at_s: float) -> None:
            samples.append(sample := shop.buy(stage, due_at_s))
            if not plan.stages[stage].warm_up:
                self._tell_locust(sample)

        for after_s, stage, target in arrivals:
            due_at_s = began_at_s + after_s
            while (early_s := due_at_s - time.monotonic()) > 0:
                gevent.sleep(early_s)
            buying.spawn(buy, shops[target], stage, due_at_s)
            if due_at_s > told_at_s + _PROGRESS_EVERY_S:
                told_at_s = due_at_s
                errors = Counter(sample.error for sample in samples if sample.error)
                print(f"… {len(samples)} of {len(arrivals)}, errors: {errors.total()}", flush=True)
        buying.join(raise_error=True)
        return samples

    def _tell_locust(self, sample: Sample) -> None:
        for name, took_ms in (("prizes", sample.prizes_ms), ("completed", sample.completed_ms)):
            if took_ms is not None or (sample.error and name == "completed"):
                self.environment.events.request.fire(
                    request_type=name,
                    name=sample.target,
                    response_time=took_ms,
                    response_length=0,
                    exception=sample.error and RuntimeError(sample.error),
                )
