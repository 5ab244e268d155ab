"""A row of an unknown format, on the emulator."""

import json

import pytest

from tests.support.stack import STARTER, Stack


@pytest.mark.parametrize("prefix", ["wallet#", "ledger#", "transaction#"])
def test_the_audit_lists_a_newer_row_and_goes_on_while_a_report_stops(emulator, prefix):
    with Stack(emulator.url) as stack:
        server, table = stack.serve(), stack.aws("dynamodb")
        server.top_up("newer", 4000)
        items = table.scan(TableName=stack.name)["Items"]
        newer = next(item for item in items if item["sk"]["S"].startswith(prefix))
        server.top_up("robbed", 4000)
        server.buy("robbed")
        table.put_item(TableName=stack.name, Item=newer | {"format": {"N": "99"}})
        wallet = {"pk": {"S": "player#robbed"}, "sk": {"S": "wallet#gem"}}
        table.delete_item(TableName=stack.name, Key=wallet)

        audited = stack.command("audit", "--json")
        reported = stack.command(
            "report", "unused-balance", "--at=2099-01-01", f"--catalog={STARTER}"
        )

        found = {each["code"]: each for each in json.loads(audited.stdout)["violations"]}
        assert (audited.returncode, json.loads(audited.stdout)["violation_count"]) == (1, 2)
        assert found["balance_mismatch"]["player"] == "robbed"
        assert newer["pk"]["S"] in found["unreadable"]["detail"]
        assert (reported.returncode, "format 99 is unknown" in reported.stderr) == (1, True)
