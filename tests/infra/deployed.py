"""A stack on the emulator, as its players and its studio meet it."""

import platform
import sys
from pathlib import Path

import boto3
import httpx
from websockets.sync.client import connect

from tests.support.stack import fresh
from twinstep.api.tokens import issue_token
from twinstep.local.emulator import Emulator
from twinstep.settings import Settings

GAME = Path(__file__).with_name("game")
# The emulator runs a function with this machine's Python, whatever the template says.
FOR_THIS_MACHINE = [
    *("--python", "{}.{}".format(*sys.version_info)),
    *("--architecture", "x86_64" if platform.machine() == "x86_64" else "arm64"),
]


def emulator_for_sam():
    return Emulator(extra_packages=["aws-sam-translator==1.115.0"])


def deploying(emulator, folder):
    """The environment of whoever deploys."""
    return emulator.environment | {
        "SAM_CLI_POLL_DELAY": "0.5",
        "UV_PYTHON_DOWNLOADS": "never",
        "DOCKER_HOST": f"unix://{folder}/no-docker.sock",
    }


class Deployed:
    def __init__(self, emulator, name, folder, **settings):
        self.emulator, self.name, self.folder = emulator, name, folder
        self.outputs = {each["OutputKey"]: each["OutputValue"] for each in self.stack()["Outputs"]}
        self._settings = Settings(jwt_secret=self.secret(), **settings)
        self.http = httpx.Client(base_url=self.outputs["ApiUrl"], trust_env=False, timeout=60)

    def stack(self):
        return self.aws("cloudformation").describe_stacks(StackName=self.name)["Stacks"][0]

    def secret(self):
        found = self.aws("secretsmanager").get_secret_value(SecretId=self.outputs["JwtSecretArn"])
        return found["SecretString"]

    def close(self):
        self.http.close()

    def aws(self, service):
        return boto3.client(service, endpoint_url=self.emulator.url)

    def token(self, player, **options):
        return issue_token(self._settings, player, admin=player == "admin", **options)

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
        found = self.aws("logs").filter_log_events(logGroupName=f"/twinstep/{self.name}/{function}")
        return "\n".join(event["message"] for event in found["events"])
