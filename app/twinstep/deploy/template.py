"""Fits the SAM template to one bundle."""

from pathlib import Path
from typing import Any

import orjson
from ruamel.yaml import YAML
from ruamel.yaml.scalarstring import DoubleQuotedScalarString as Quoted

from twinstep.aws.resources import filter_policy
from twinstep.core.errors import Misconfigured
from twinstep.core.names import Names
from twinstep.deploy.manifest import BUNDLE, Manifest, logical_id

TEMPLATE = Path(__file__).with_name("template.yaml")
_QUEUE = TEMPLATE.with_name("queue.yaml")


def read_template() -> Any:
    """With its comments, and with `!Ref X` as an object whose `value` is X."""
    return _yaml().load(TEMPLATE)


def variables_of(template: Any, function: str) -> Any:
    return template["Resources"][function]["Properties"]["Environment"]["Variables"]


def check_folder(folder: Path) -> None:
    """A studio may well have a template.yaml of its own."""
    for name in (TEMPLATE.name, _QUEUE.name):
        if (folder / name).exists() and not (folder / BUNDLE).exists():
            raise Misconfigured(f"{folder / name} would be overwritten: choose another --out")


def write_template(manifest: Manifest, folder: Path) -> None:
    template = read_template()
    template["Globals"]["Function"].update(
        CodeUri=BUNDLE, Runtime=manifest.runtime, Architectures=[manifest.architecture]
    )
    # Quoted, or CloudFormation would read `no` as false and `010` as 8.
    template["Globals"]["Function"]["Environment"]["Variables"].update(
        {Quoted(name): Quoted(value) for name, value in manifest.variables.items()}
    )
    if manifest.app:
        for function in ("ApiFunction", "ConsumerFunction"):
            variables_of(template, function)["TWINSTEP_APP"] = manifest.app
    for subscriber, routing_keys in manifest.subscriptions.items():
        template["Resources"][logical_id(subscriber)] = {
            "Type": "AWS::CloudFormation::Stack",
            "Properties": {
                "TemplateURL": _QUEUE.name,
                "Parameters": {
                    "Name": {"Fn::Sub": Names("${AWS::StackName}").subscriber(subscriber)},
                    "Consumer": {"Ref": "ConsumerFunction"},
                    "Concurrency": {"Fn::If": ["OnEmulator", 50, {"Ref": "QueueConcurrency"}]},
                    "AlarmTopic": {"Ref": "Alarms"},
                    "Topic": {"Ref": "Events"},
                    "FilterPolicy": orjson.dumps(filter_policy(routing_keys)).decode(),
                },
            },
        }
    _yaml().dump(template, folder / TEMPLATE.name)
    (folder / _QUEUE.name).write_bytes(_QUEUE.read_bytes())


def _yaml() -> YAML:
    yaml = YAML()
    yaml.preserve_quotes, yaml.width = True, 200
    return yaml
