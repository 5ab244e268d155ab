"""The TypeScript client, from its source to the package that a game installs."""

import os
import shutil
import subprocess

import pytest

from tests.clients.network import token
from tests.clients.runner import CLIENTS, each_scenario, play
from tests.support.stack import fresh

ROOT = CLIENTS.parent
PACKAGE = CLIENTS / "typescript"
NODE = ROOT / ".tools/node/bin/node"
COMMITTED = ROOT / "app/twinstep/local/playground/static/twinstep-client.js"


def run(*command, cwd=PACKAGE):
    environment = os.environ | {
        "PATH": f"{NODE.parent}{os.pathsep}{os.environ['PATH']}",
        "npm_config_update_notifier": "false",
    }
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def packed(tmp_path_factory):
    """Packing first generates the types from the OpenAPI document, checks them and builds."""
    folder = tmp_path_factory.mktemp("packed")
    run("npm", "pack", "--pack-destination", folder)
    return next(folder.glob("*.tgz"))


@each_scenario
@pytest.mark.usefixtures("packed")
async def test_scenario(scenario, shop, tmp_path):
    await play(scenario, [NODE, PACKAGE / "test/driver.js"], shop, tmp_path)


@pytest.mark.usefixtures("packed")
@pytest.mark.parametrize("script", ["lint", "test"])
def test_its_own_checks_pass(script):
    run("npm", "run", script)


def test_the_browser_build_in_the_python_package_is_current():
    assert run("npm", "run", "--silent", "bundle") == COMMITTED.read_text(), "run `make clients`"


def test_a_fresh_project_installs_the_package_and_buys(packed, shop, tmp_path):
    (tmp_path / "package.json").write_text('{"type": "module"}')
    shutil.copy(ROOT / "examples/buy.ts", tmp_path)
    run("npm", "install", "--offline", "--no-audit", packed, cwd=tmp_path)
    tools = PACKAGE / "node_modules"
    strictly = ["--strict", "--noEmit", "--module", "nodenext", "--typeRoots", tools / "@types"]
    run(tools / ".bin/tsc", *strictly, "--types", "node", "buy.ts", cwd=tmp_path)
    player = fresh()
    shop.top_up(player, 150)

    told = [run(NODE, "buy.ts", shop.url, player, token(player), cwd=tmp_path) for _ in range(2)]

    assert told == ["Bought: potion\n", "Not charged: insufficient_funds\n"]
    assert (shop.gems(player), shop.items(player)) == (50, {"potion": 1})
