"""A healthy deployment on the emulator, for a test to break."""

import asyncio
import io
import os
import zipfile
from functools import cache

import boto3

from tests.lambdas import studio
from tests.support.cloudformation import arn
from tests.support.stack import SECRET, STARTER
from twinstep.doctor.examination import examine, open_site
from twinstep.settings import Settings
from twinstep.wiring import provision_deployment

QUEUES = ("steps", "jobs", "on-draw-log")
RECOVERY = "PointInTimeRecoverySpecification"


@cache
def client(service, endpoint):
    return boto3.client(service, endpoint_url=endpoint)


class Patient:
    def __init__(self, name, cleaning):
        self.name, self._cleaning, self.mappings = name, cleaning, {}
        self.settings = {
            "name": name,
            "app": studio.__name__,
            "catalog": STARTER,
            "jwt_secret": SECRET,
        }
        self.table = {"TableName": name}
        asyncio.run(provision_deployment(Settings(**self.settings)))
        self.set_recovery(True)
        self.alarms = self.aws("sns").create_topic(Name=f"{name}-alarms")["TopicArn"]
        self.listener = self.aws("sns").subscribe(
            TopicArn=self.alarms, Protocol="sqs", Endpoint=arn("sqs", "on-call")
        )["SubscriptionArn"]

    def aws(self, service):
        return client(service, os.environ["AWS_ENDPOINT_URL"])

    def examine(self, *, clock=None, **settings):
        async def look():
            async with open_site(Settings(**self.settings | settings), clock=clock) as site:
                return await examine(site)

        return asyncio.run(look())

    def complaints(self, **settings):
        """Each says how to mend it."""
        found = [each for each in self.examine(**settings) if each.status in ("warning", "failed")]
        assert all(each.remedy for each in found)
        return "\n".join(f"{each.status} {each.check}: {each.detail}" for each in found)

    def set_recovery(self, on):
        recovery = {RECOVERY: {"PointInTimeRecoveryEnabled": on}}
        self.aws("dynamodb").update_continuous_backups(**self.table, **recovery)

    def queue(self, name):
        return {
            "QueueUrl": self.aws("sqs").get_queue_url(QueueName=f"{self.name}-{name}")["QueueUrl"]
        }

    def set_queue(self, name, **attributes):
        self.aws("sqs").set_queue_attributes(**self.queue(name), Attributes=attributes)

    def subscription(self):
        listed = self.aws("sns").list_subscriptions_by_topic(
            TopicArn=arn("sns", f"{self.name}-events")
        )
        return {"SubscriptionArn": listed["Subscriptions"][0]["SubscriptionArn"]}

    def set_subscription(self, name, value):
        change = {"AttributeName": name, "AttributeValue": value}
        self.aws("sns").set_subscription_attributes(**self.subscription(), **change)

    def function(self, part):
        return {"FunctionName": f"{self.name}-{part}"}

    def variables(self, **changes):
        own = {"name": self.name, "catalog": "catalog.yaml", "jwt_secret": SECRET} | changes
        return {"Variables": {f"TWINSTEP_{key.upper()}": value for key, value in own.items()}}

    def set_variables(self, part, **changes):
        environment = self.variables(**changes)
        self.aws("lambda").update_function_configuration(
            **self.function(part), Environment=environment
        )

    def set_mapping(self, **changes):
        self.aws("lambda").update_event_source_mapping(UUID=self.mappings["steps"], **changes)

    def move_to_lambda(self, catalog=STARTER):
        """Functions as the stack makes them, which nothing invokes."""
        lambdas, code = self.aws("lambda"), io.BytesIO()
        with zipfile.ZipFile(code, "w") as bundle:
            bundle.write(catalog, "catalog.yaml")
        for part in ("api", "consumer", "sockets"):
            lambdas.create_function(
                **self.function(part),
                Runtime="python3.13",
                Role="arn:aws:iam::000000000000:role/any",
                Handler=f"lambdas.{part}.handler",
                Code={"ZipFile": code.getvalue()},
                Timeout=30,
                Environment=self.variables(),
            )
        consumer = self.function("consumer")
        lambdas.put_function_recursion_config(**consumer, RecursiveLoop="Allow")
        self._cleaning.callback(self.remove_mappings)
        for queue in QUEUES:
            self.mappings[queue] = lambdas.create_event_source_mapping(
                **consumer,
                EventSourceArn=arn("sqs", f"{self.name}-{queue}"),
                FunctionResponseTypes=["ReportBatchItemFailures"],
                ScalingConfig={"MaximumConcurrency": 50},
            )["UUID"]

    def remove_mappings(self):
        while self.mappings:
            self.aws("lambda").delete_event_source_mapping(UUID=self.mappings.popitem()[1])
