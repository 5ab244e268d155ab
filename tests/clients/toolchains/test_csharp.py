"""Builds the C# client with the SDK's compiler alone, which needs no NuGet or build server."""

import json
import re
import subprocess
from datetime import datetime
from pathlib import Path

import pytest

from tests.clients.network import token
from tests.clients.runner import CLIENTS, each_scenario, play
from tests.support.stack import beside_dev, dev_server

PACKAGE = CLIENTS / "csharp"
OURS = Path(__file__).with_name("csharp")
DOTNET_ROOT = CLIENTS.parent / ".tools/dotnet/lib/dotnet"
DOTNET = [
    "env",
    "DOTNET_CLI_TELEMETRY_OPTOUT=1",
    "DOTNET_EnableDiagnostics=0",
    DOTNET_ROOT / "dotnet",
]
CHECKS = re.findall(r"public async Task (\w+)\(\)", (OURS / "Checks.cs").read_text())


def compile_(output, sources, references, *flags):
    (compiler,) = DOTNET_ROOT.glob("sdk/*/Roslyn/bincore/csc.dll")
    options = ["-nologo", "-warnaserror", f"-out:{output}", *(f"-r:{each}" for each in references)]
    run(*DOTNET, compiler, *options, *flags, *sources)
    return output


def library(output, sources, references=(), *flags):
    """As Unity 2021.3 would: C# 9, and nothing beyond .NET Standard."""
    (standard,) = DOTNET_ROOT.glob("sdk/*/ref/netstandard.dll")
    return compile_(
        output, sources, [standard, *references], "-t:library", "-langversion:9", *flags
    )


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def sources_in(*folders):
    return [path for folder in folders for path in (PACKAGE / folder).rglob("*.cs")]


@pytest.fixture(scope="module")
def assemblies(tmp_path_factory):
    folder = tmp_path_factory.mktemp("csharp")
    core = library(folder / "Twinstep.dll", sources_in("Runtime/Core"))
    return core, library(folder / "Twinstep.Native.dll", sources_in("Runtime/Native"), [core])


@pytest.fixture(scope="module")
def program(assemblies):
    sources = [path for path in OURS.glob("*.cs") if path.name != "StandIns.cs"]
    framework = DOTNET_ROOT.glob("packs/Microsoft.NETCore.App.Ref/*/ref/*/*.dll")
    built = compile_(assemblies[0].with_name("Driver.dll"), sources, [*framework, *assemblies])
    (runtime,) = DOTNET_ROOT.glob("shared/Microsoft.NETCore.App/*")
    options = {"framework": {"name": runtime.parent.name, "version": runtime.name}}
    built.with_suffix(".runtimeconfig.json").write_text(json.dumps({"runtimeOptions": options}))
    return [*DOTNET, built]


@each_scenario
async def test_scenario(scenario, program, shop, tmp_path):
    await play(scenario, program, shop, tmp_path)


def reads_as(model, sent):
    """Whether the model's properties hold all that the server sent."""
    if isinstance(sent, dict):
        return all(reads_as(model.get(name, model.get("value")), sent[name]) for name in sent)
    if isinstance(sent, list):
        return len(model) == len(sent) and all(map(reads_as, model, sent))
    return model == sent or datetime.fromisoformat(model) == datetime.fromisoformat(sent)


def test_the_generated_methods_read_what_a_real_server_sends(program, tmp_path):
    routes = (PACKAGE / "Runtime/Core/Generated/Routes.cs").read_text()
    reads = re.findall(r"<summary>GET ([^{\s]+)\. .*\n.*> (\w+)\(", routes)
    reads = [(path, method, {}) for path, method in reads]
    for lottery in ("banner", "box"):
        reads.append((f"/v1/lotteries/{lottery}/odds", "GetOdds", {"id": lottery}))
        reads.append((f"/v1/me/lotteries/{lottery}", "GetStanding", {"id": lottery}))
    (tmp_path / "token").write_text(token("ann"))

    with dev_server(tmp_path / "data", "--catalog", str(OURS / "shop.yaml")) as server:

        def call(*calls):
            places = {"folder": str(tmp_path), "token_file": str(tmp_path / "token")}
            commands = [{"do": "open", "url": server.url, "player": "ann", **places}]
            commands += [{"do": "call", "method": m, "arguments": given} for m, given in calls]
            lines = "".join(json.dumps(each | {"patience_s": 20}) + "\n" for each in commands)
            return [json.loads(line) for line in run(*program, input=lines).splitlines()[1:]]

        beside_dev(tmp_path / "data", "codes", "create", "box_pull", "--code", "HELLO")
        outcomes = call(
            ("PresentReceipt", {"store": "pretend", "receipt": "gems:1"}),
            *(("Purchase", {"product": each}) for each in ("pull", "box_pull", "kit", "ladder")),
            ("RedeemCode", {"code": "hel lo"}),
        )
        assert [each["status"] for each in outcomes] == ["completed"] * 6
        drawn = outcomes[1]["transaction"]
        reads.append((f"/v1/transactions/{drawn}", "GetTransaction", {"id": drawn}))
        *models, private = call(*(read[1:] for read in reads), ("GetState", {"kind": "wallet"}))

        for (path, _, _), model in zip(reads, models, strict=True):
            sent = server.get("ann", path).json()
            assert sent.get("entries") != [], f"shop.yaml leaves {path} empty"
            assert reads_as(model, sent), (path, model, sent)
        assert private == {"code": "state_not_found"}


@pytest.mark.parametrize("check", CHECKS)
def test_on_a_fake_device(check, program):
    run(*program, check)


# Between them, these take every branch of each #if.
@pytest.mark.parametrize("target", ["UNITY_ANDROID", "UNITY_WEBGL"])
def test_the_adapters_and_samples_compile_against_stand_ins(target, assemblies, tmp_path):
    sources = [*sources_in("Runtime/Unity", "Samples~"), OURS / "StandIns.cs"]
    library(tmp_path / "Game.dll", sources, assemblies, f"-define:{target}")
