"""What a running deployment tells a studio's programs: answers, events, reports and metrics."""

import json
import subprocess
import sys
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from tests.compatibility.declared import SOURCE, output
from tests.support.stack import Stack, bearer, logs

HERE = Path(__file__).parent
APP = "tests.compatibility.tour_app"
PLAYER = "tourist"
_JSON_TYPES = {str: "text", bool: "boolean", int: "number", float: "number"}
_INVOKE = """
import json, sys, types
from lambdas.api import handler
handler(json.load(sys.stdin), types.SimpleNamespace(get_remaining_time_in_millis=lambda: 60_000))
"""


def tour(endpoint):
    """The lines of each topic. It uses only what a studio could, so it runs on any release."""
    with Stack(endpoint, catalog=HERE / "tour.yaml", app=APP) as stack:
        server = stack.serve()
        return {
            "answers": set(_answers(server)),
            "commands": set(_commands(stack, server)),
            "metrics": {*_prometheus(server), *_cloudwatch(stack)},
            "events": set(_events(stack)),
        }


def _answers(server):
    def buy(product, **body):
        return server.post(PLAYER, "/v1/purchases", {"product": product, **body})

    def claim(entry):
        return server.post(PLAYER, f"/v1/me/inbox/{entry}/claim")

    def gift():
        sent = server.run(
            PLAYER, acquire=[{"action": "inbox.send", "rewards": [{"item": "elixir"}]}]
        )
        return sent.json()["steps"][0]["result"]["inbox"]

    order = {"action": "store.redeem", "store": "apple", "order": "1"}
    price = {"amount": 1200, "currency": "JPY"}
    paid = {"action": "wallet.deposit", "currency": "gem", "amount": 1000, "price": price}
    first_gift, second_gift = gift(), gift()
    answers = {
        "a pull with no funds": buy("pull"),
        "a store order": server.run(PLAYER, consume=[order], acquire=[paid]),
        "a store order again": server.run(PLAYER, consume=[order], acquire=[paid]),
        "a pull": server.buy(PLAYER, "pull", key="k"),
        "a key with another body": server.buy(PLAYER, "once", key="k"),
        "a pull at another price": buy("pull", expected_price={"gem": 1}),
        "a limited product": buy("once"),
        "a limited product again": buy("once"),
        "a step-up's last stage": buy("ladder"),
        "a step-up past its end": buy("ladder"),
        "a trade with no items": buy("trade"),
        "a sale to come": buy("early"),
        "a sale that is over": buy("late"),
        "a reset of a full box": buy("box_reset"),
        "a box's last prize": buy("box_pull"),
        "an empty box": buy("box_pull"),
        "a reset of an empty box": buy("box_reset"),
        "a claim": claim(first_gift),
        "a claim again": claim(first_gift),
        "a claim with no room": claim(second_gift),
        "no such product": buy("nothing"),
        "no such lottery": server.get(PLAYER, "/v1/lotteries/nothing/odds"),
        "no such transaction": server.get(PLAYER, f"/v1/transactions/{'0' * 32}"),
        "no such route": server.get(PLAYER, "/v1/nothing"),
        "a quantity of 0": buy("pull", quantity=0),
        "a body too large": buy("x" * 100_000),
        "a key too long": server.buy(PLAYER, "pull", key="k" * 1000),
        "no key": server.http.post("/v1/purchases", json={}, headers=bearer(PLAYER)),
        "no token": server.http.get("/v1/me/wallet"),
        "a player on an admin's route": server.post(PLAYER, "/v1/admin/transactions", {}),
    }
    for case, answer in answers.items():
        told = answer.json()
        yield f"{case}: {answer.status_code} {told.get('code') or told['status']}"


def _commands(stack, server):
    bought = server.buy(PLAYER, "pull", key="k").json()["id"]
    # No worker runs yet, so these stay pending.
    _, unwanted = (
        server.buy(PLAYER, "pull", headers={"Prefer": "respond-async"}).json()["id"]
        for _ in range(2)
    )
    sqs = stack.aws("sqs")
    steps, dead = (
        sqs.get_queue_url(QueueName=f"{stack.name}-{name}")["QueueUrl"]
        for name in ("steps", "steps-dead")
    )
    [message] = sqs.receive_message(QueueUrl=steps, WaitTimeSeconds=10, VisibilityTimeout=0)[
        "Messages"
    ]
    sqs.send_message(QueueUrl=dead, MessageBody=message["Body"])
    released = str(HERE / "format-1/catalog.yaml")
    report = ("report unused-balance", "--at", "2999-01-01")

    def run(command, *arguments):
        return output(*command.split(), *arguments, environment=stack.environment())

    for command in [
        ("audit", "--stuck-after", "0"),
        ("dead-letters list",),
        ("jobs",),
        *(("odds", released, lottery) for lottery in ("standard", "festival", "raid_box")),
        report,
        ("transactions cancel", unwanted),
        ("transactions show", bought),
        ("transactions stuck", "--stuck-after", "0"),
    ]:
        yield from _fields(json.loads(run(*command, "--json")), f"{command[0]} --json gives ")
    for place, column in enumerate(run(*report, "--csv").splitlines()[0].split(",")):
        yield f"report unused-balance --csv gives {column} at {place}"


def _events(stack):
    worker = stack.worker()
    stack.drained()
    stack.drained("on-all")
    assert worker.stop() == 0
    for line in logs(worker):
        if "type" in line and "data" in line:
            yield from _fields(line, f"{line['type']} gives ")


def _prometheus(server):
    for family in text_string_to_metric_families(server.http.get("/metrics").text):
        for sample in family.samples:
            if sample.name.startswith("twinstep_") and not sample.name.endswith("_created"):
                yield " ".join(["prometheus", family.type, sample.name, *sample.labels])


def _cloudwatch(stack):
    """From Lambda's handler. It shares its other counters' names with Prometheus."""
    request = {
        "version": "2.0",
        "routeKey": "$default",
        "rawPath": "/v1/purchases",
        "rawQueryString": "",
        "headers": bearer(PLAYER)
        | {"idempotency-key": "lambda", "content-type": "application/json"},
        "requestContext": {
            "http": {"method": "POST", "path": "/v1/purchases", "sourceIp": "127.0.0.1"}
        },
        "body": '{"product": "pull"}',
    }
    environment = stack.environment()
    environment["PYTHONPATH"] = f"{SOURCE}:{SOURCE / 'app'}:{HERE.parents[1]}"
    written = subprocess.check_output(
        [sys.executable, "-P", "-c", _INVOKE],
        input=json.dumps(request),
        env=environment,
        text=True,
        timeout=120,
    )
    [line] = [json.loads(line) for line in written.splitlines() if '"_aws"' in line]
    for directive in line["_aws"]["CloudWatchMetrics"]:
        for dimensions in directive["Dimensions"]:
            for metric in directive["Metrics"]:
                name = f"{directive['Namespace']}/{metric['Name']}"
                yield f"cloudwatch {name} in {metric['Unit']} by {', '.join(dimensions)}"


def _fields(value, path):
    if isinstance(value, dict):
        for name, inner in value.items():
            yield f"{path}.{name}"
            yield from _fields(inner, f"{path}.{name}")
    elif isinstance(value, list):
        for inner in value:
            yield from _fields(inner, f"{path}[]")
    elif value is not None:
        yield f"{path} as {_JSON_TYPES[type(value)]}"
