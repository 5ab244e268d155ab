"""The table, queues and alarms of a deployment."""

from collections.abc import Sequence

from aws_cdk import Duration, RemovalPolicy
from aws_cdk import aws_cloudwatch as cloudwatch
from aws_cdk import aws_cloudwatch_actions as actions
from aws_cdk import aws_dynamodb as dynamodb
from aws_cdk import aws_lambda as lambda_
from aws_cdk import aws_sns as sns
from aws_cdk import aws_sqs as sqs
from aws_cdk.aws_iam import PolicyStatement, ServicePrincipal
from constructs import Construct

from twinstep.aws import resources
from twinstep.core.names import dead_letters

_STRING, _NUMBER = dynamodb.AttributeType.STRING, dynamodb.AttributeType.NUMBER


def table(scope: Construct, name: str, warm_writes: int, warm_reads: int) -> dynamodb.Table:
    warm = dynamodb.WarmThroughput(
        write_units_per_second=warm_writes or None, read_units_per_second=warm_reads or None
    )
    created = dynamodb.Table(
        scope,
        "Table",
        table_name=name,
        partition_key=dynamodb.Attribute(name=resources.PARTITION_KEY, type=_STRING),
        sort_key=dynamodb.Attribute(name=resources.SORT_KEY, type=_STRING),
        billing_mode=dynamodb.BillingMode[resources.BILLING_MODE],
        time_to_live_attribute=resources.TTL_ATTRIBUTE,
        point_in_time_recovery_specification=dynamodb.PointInTimeRecoverySpecification(
            point_in_time_recovery_enabled=True
        ),
        warm_throughput=warm if warm_writes or warm_reads else None,
        removal_policy=RemovalPolicy.RETAIN_ON_UPDATE_OR_DELETE,
    )
    created.add_global_secondary_index(
        index_name=resources.PENDING_INDEX,
        partition_key=dynamodb.Attribute(name=resources.PENDING_PARTITION_KEY, type=_NUMBER),
        sort_key=dynamodb.Attribute(name=resources.PENDING_SORT_KEY, type=_NUMBER),
        projection_type=dynamodb.ProjectionType.KEYS_ONLY,
    )
    return created


def alarm(
    scope: Construct,
    construct_id: str,
    description: str,
    metric: cloudwatch.Metric,
    topic: sns.Topic,
    above: int = 0,
    *,
    periods: int = 1,
    missing: cloudwatch.TreatMissingData = cloudwatch.TreatMissingData.NOT_BREACHING,
) -> None:
    created = metric.with_(period=Duration.minutes(1)).create_alarm(
        scope,
        construct_id,
        alarm_description=description,
        evaluation_periods=periods,
        comparison_operator=cloudwatch.ComparisonOperator.GREATER_THAN_THRESHOLD,
        threshold=above,
        treat_missing_data=missing,
    )
    created.add_alarm_action(actions.SnsAction(topic))


def stuck_alarm(scope: Construct, deployment: str, topic: sns.Topic) -> None:
    """A queue's age leaves out a message that has been received three times."""
    metric = cloudwatch.Metric(
        namespace="Twinstep",
        metric_name="stuck",
        dimensions_map={"deployment": deployment},
        statistic="Maximum",
    )
    why = "A transaction has been pending for over 5 minutes, or the consumer cannot count them."
    breaching = cloudwatch.TreatMissingData.BREACHING
    # Three periods, since a count or two may come late.
    alarm(scope, "StuckTransactions", why, metric, topic, periods=3, missing=breaching)


class WorkQueue(Construct):
    """A queue, with its dead-letter queue, its consumer and its alarms."""

    def __init__(
        self,
        scope: Construct,
        construct_id: str,
        *,
        name: str,
        consumer: lambda_.Function,
        concurrency: int,
        alarms: sns.Topic,
        alarm_age_s: int = 900,
    ) -> None:
        super().__init__(scope, construct_id)
        dead = self._queue("DeadLetters", dead_letters(name), None)
        redrive = sqs.DeadLetterQueue(queue=dead, max_receive_count=resources.MAX_RECEIVES)
        self.queue = self._queue("Queue", name, redrive)
        lambda_.EventSourceMapping(
            self,
            "Mapping",
            target=consumer,
            event_source_arn=self.queue.queue_arn,
            batch_size=10,
            max_batching_window=Duration.seconds(0),  # Any window can add 20 s to a rescue.
            report_batch_item_failures=True,
            max_concurrency=concurrency,  # So that a backlog cannot starve the API.
        )
        waiting = dead.metric_approximate_number_of_messages_visible()
        age = self.queue.metric_approximate_age_of_oldest_message()
        alarm(self, "DeadLetterAlarm", f"{name} has dead letters.", waiting, alarms)
        alarm(self, "AgeAlarm", f"{name} is falling behind.", age, alarms, above=alarm_age_s)

    def subscribe(self, topic: sns.Topic, routing_keys: Sequence[str]) -> None:
        permission = self.queue.add_to_resource_policy(
            PolicyStatement(
                principals=[ServicePrincipal("sns.amazonaws.com")],
                actions=["sqs:SendMessage"],
                resources=[self.queue.queue_arn],
                conditions={"ArnEquals": {"aws:SourceArn": topic.topic_arn}},
            )
        )
        subscription = sns.CfnSubscription(
            self,
            "Subscription",
            topic_arn=topic.topic_arn,
            protocol="sqs",
            endpoint=self.queue.queue_arn,
            raw_message_delivery=True,
            filter_policy=resources.filter_policy(routing_keys),
        )
        assert permission.policy_dependable
        subscription.node.add_dependency(permission.policy_dependable)

    def _queue(
        self, construct_id: str, name: str, redrive: sqs.DeadLetterQueue | None
    ) -> sqs.Queue:
        return sqs.Queue(
            self,
            construct_id,
            queue_name=name,
            retention_period=Duration.seconds(resources.RETENTION_S),
            encryption=sqs.QueueEncryption.SQS_MANAGED,
            visibility_timeout=Duration.seconds(resources.VISIBILITY_S),
            dead_letter_queue=redrive,
        )
