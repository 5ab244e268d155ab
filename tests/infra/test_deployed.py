"""`make deploy` to an emulator, and then the stack as players meet it."""

import json
import os
import platform
import subprocess
import sys
import zipfile
from contextlib import closing
from pathlib import Path

import boto3
import httpx
import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from tests.support.docs import ROOT
from tests.support.stack import STARTER, fresh
from tests.support.waiting import wait_for
from twinstep.api.tokens import issue_token
from twinstep.deploy.manifest import BUNDLE
from twinstep.local.emulator import Emulator
from twinstep.settings import Settings

pytestmark = pytest.mark.timeout(400)

NAME = "deployed"
DOOMED_PULL = """
  doomed_pull:
    consume:
      - {action: wallet.withdraw, currency: gem, amount: 3000}
    acquire:
      - {action: game.kill_the_api}
      - {action: lottery.draw, lottery: standard, count: 10}
"""


class Deployed:
    def __init__(self, emulator, folder):
        self.emulator, self.folder = emulator, folder
        self.catalog = folder / "shop.yaml"
        self.catalog.write_text(STARTER.read_text() + DOOMED_PULL)
        self.make_deploy()
        [stack] = self.aws("cloudformation").describe_stacks(StackName=NAME)["Stacks"]
        self.outputs = {each["OutputKey"]: each["OutputValue"] for each in stack["Outputs"]}
        secret = self.aws("secretsmanager").get_secret_value(SecretId=self.outputs["JwtSecretArn"])
        self._settings = Settings(jwt_secret=secret["SecretString"])
        self.http = httpx.Client(base_url=self.outputs["ApiUrl"], trust_env=False, timeout=60)

    def make_deploy(self):
        # The emulator runs a function with this machine's Python, whatever the template says.
        python = "{}.{}".format(*sys.version_info)
        architecture = "x86_64" if platform.machine() == "x86_64" else "arm64"
        variables = {
            "TWINSTEP_NAME": NAME,
            "TWINSTEP_CATALOG": self.catalog,
            "TWINSTEP_APP": "game.studio",
            "PYTHONPATH": Path(__file__).parent,
            "BUNDLE_DIR": self.folder,
            "BUNDLE_FLAGS": f"--python {python} --architecture {architecture}",
            "PARAMETERS": "CorsOrigins=https://a.example,https://b.example LogRetentionDays=7",
            "SAM_FLAGS": "--no-confirm-changeset",
        }
        subprocess.run(
            ["make", "deploy", *(f"{name}={value}" for name, value in variables.items())],
            cwd=ROOT,
            env=self.emulator.environment
            | {"SAM_CLI_POLL_DELAY": "0.5", "UV_PYTHON_DOWNLOADS": "never"}
            | {"DOCKER_HOST": f"unix://{self.folder}/no-docker.sock"},
            check=True,
        )

    def close(self):
        self.http.close()

    def aws(self, service):
        return boto3.client(service, endpoint_url=self.emulator.url)

    def token(self, player):
        return issue_token(self._settings, player, admin=player == "admin")

    def ask(self, player, path, body=None, key=None):
        headers = {"Authorization": f"Bearer {self.token(player)}"}
        headers["Idempotency-Key"] = key or fresh()
        return self.http.request("POST" if body else "GET", path, json=body, headers=headers)

    def player(self, gems):
        player = fresh()
        deposit = {"action": "wallet.deposit", "currency": "gem", "amount": gems}
        body = {"player": player, "acquire": [deposit]}
        assert self.ask("admin", "/v1/admin/transactions", body).status_code == 200
        return player

    def buy(self, player, product="pull_10", key=None):
        return self.ask(player, "/v1/purchases", {"product": product}, key)

    def gems_and_items(self, player):
        gems = self.ask(player, "/v1/me/wallet").json()["balances"]["gem"]["total"]
        return gems, sum(self.ask(player, "/v1/me/inventory").json()["items"].values())

    def listen(self, token):
        return connect(f"{self.outputs['SocketUrl']}?token={token}", proxy=None, open_timeout=60)

    def logs(self, function):
        found = self.aws("logs").filter_log_events(logGroupName=f"/twinstep/{NAME}/{function}")
        return "\n".join(event["message"] for event in found["events"])


@pytest.fixture(scope="module")
def deployed(tmp_path_factory):
    with (
        Emulator(extra_packages=["aws-sam-translator==1.115.0"]) as emulator,
        closing(Deployed(emulator, tmp_path_factory.mktemp("deployed"))) as stack,
    ):
        yield stack


def heard(socket):
    return json.loads(socket.recv(timeout=60))


def test_a_ten_pull_is_delivered_pushed_to_its_player_and_published(deployed):
    buyer, other = deployed.player(gems=3000), deployed.player(gems=1)
    with (
        deployed.listen(deployed.token(buyer)) as socket,
        deployed.listen(deployed.token(other)) as other_socket,
    ):
        bought = deployed.buy(buyer).json()
        drawn, completed = heard(socket), heard(socket)
        assert deployed.buy(other).status_code == 409
        assert heard(other_socket)["type"] == "transaction.refused"

    assert (bought["status"], len(bought["prizes"])) == ("completed", 10)
    assert (drawn["type"], completed["type"]) == ("lottery.drawn", "transaction.completed")
    assert completed["transaction"] == bought["id"]
    assert deployed.gems_and_items(buyer) == (0, 10)
    wait_for(lambda: f"heard lottery.drawn of {bought['id']}" in deployed.logs("consumer"))
    assert "heard transaction." not in deployed.logs("consumer")


def test_a_socket_needs_a_good_token(deployed):
    with pytest.raises(InvalidStatus):
        deployed.listen("forged")


def test_the_consumer_finishes_a_purchase_whose_function_died_after_the_charge(deployed):
    player = deployed.player(gems=3000)
    with deployed.listen(deployed.token(player)) as socket:
        assert deployed.buy(player, "doomed_pull", key="k").status_code >= 500
        pushed = [heard(socket), heard(socket)]

    assert [each["type"] for each in pushed] == ["lottery.drawn", "transaction.completed"]
    assert deployed.gems_and_items(player) == (0, 10)
    assert deployed.buy(player, "doomed_pull", key="k").json()["id"] == pushed[1]["transaction"]


def test_a_poison_message_fails_alone(deployed):
    sqs, lambdas = deployed.aws("sqs"), deployed.aws("lambda")
    url = sqs.get_queue_url(QueueName=f"{NAME}-steps")["QueueUrl"]

    def count(*kinds):
        found = sqs.get_queue_attributes(QueueUrl=url, AttributeNames=["All"])["Attributes"]
        return sum(int(found[f"ApproximateNumberOfMessages{kind}"]) for kind in kinds)

    player = deployed.player(gems=3000)
    wait_for(lambda: count("", "Delayed", "NotVisible") == 0)
    # With the mapping paused, the poison and the purchase's three late copies make one batch.
    mappings = lambdas.list_event_source_mappings()["EventSourceMappings"]
    [mapping] = [each["UUID"] for each in mappings if each["EventSourceArn"].endswith("-steps")]
    lambdas.update_event_source_mapping(UUID=mapping, Enabled=False)
    sqs.send_message(QueueUrl=url, MessageBody="poison")
    deployed.buy(player, "doomed_pull")
    wait_for(lambda: count("") == 4)
    assert deployed.gems_and_items(player) == (0, 0)
    lambdas.update_event_source_mapping(UUID=mapping, Enabled=True)

    wait_for(lambda: count("", "Delayed", "NotVisible") == 0)
    assert deployed.gems_and_items(player) == (0, 10)
    dead = deployed.ask("admin", "/v1/admin/dead-letters").json()["entries"]
    assert [each["body"] for each in dead] == ["poison"]


@pytest.mark.parametrize("handler", ["api", "consumer", "sockets"])
def test_a_handler_starts_from_the_bundle_alone(deployed, handler):
    """The emulator lends a function its own libraries, which could hide one that is missing."""
    task = deployed.folder / "task"
    if not task.exists():
        with zipfile.ZipFile(deployed.folder / BUNDLE) as bundle:
            bundle.extractall(task)
    functions = deployed.aws("lambda").list_functions()["Functions"]
    [function] = [each for each in functions if each["Handler"] == f"lambdas.{handler}.handler"]
    environment = deployed.emulator.environment | function["Environment"]["Variables"]
    environment.pop("PYTHONPATH", None)
    start = f"from lambdas.{handler} import handler; handler.close()"

    started = subprocess.run(
        [sys.executable, "-S", "-v", "-c", start],
        cwd=task,
        env=environment,
        capture_output=True,
        text=True,
    )

    assert started.returncode == 0, started.stderr[-3000:]
    loaded = [line for line in started.stderr.splitlines() if line.startswith("# code object from")]
    bundled = [line for line in loaded if os.fspath(task) in line]
    assert bundled
    assert all(line.endswith(".pyc'") for line in bundled), "nothing is compiled at cold start"
    assert not {"uv", "uvicorn", "uvloop", "rich", "typer"} & {each.name for each in task.iterdir()}


def test_an_upgrade_keeps_the_money_and_removal_keeps_the_table(deployed):
    """It is last, because it removes the stack."""
    player = deployed.player(gems=3000)
    deployed.catalog.write_text(STARTER.read_text().replace("amount: 3000", "amount: 2700"))

    deployed.make_deploy()

    assert deployed.buy(player).status_code == 200
    assert deployed.gems_and_items(player) == (300, 10)

    cloudformation = deployed.aws("cloudformation")
    cloudformation.delete_stack(StackName=NAME)
    wait_for(lambda: not deployed.aws("sqs").list_queues().get("QueueUrls"))
    cloudformation.get_waiter("stack_delete_complete").wait(
        StackName=NAME, WaiterConfig={"Delay": 1}
    )
    assert deployed.aws("dynamodb").scan(TableName=NAME, Limit=1)["Items"]
