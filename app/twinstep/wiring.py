"""Joins the parts to each other and to AWS. Every entry point starts here."""

import asyncio
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from functools import partial
from random import Random, SystemRandom

from twinstep.aws.clients import open_clients
from twinstep.aws.dynamodb import DynamoStore
from twinstep.aws.provision import provision
from twinstep.aws.secrets import read_secrets
from twinstep.aws.sns import SnsTopic
from twinstep.aws.sqs import SqsQueues
from twinstep.aws.websocket import ApiGateway
from twinstep.catalog.loading import load_catalog
from twinstep.core.clock import SystemClock, to_datetime
from twinstep.core.errors import Misconfigured
from twinstep.core.names import dead_letters
from twinstep.core.ports import Clock, Gateway, Queue, Queues, Store, Topic
from twinstep.economy.catalog import Catalog
from twinstep.economy.inbox.broadcasts import Broadcasts
from twinstep.economy.mechanic import Player
from twinstep.engine.accept import Options
from twinstep.engine.admission import Admission
from twinstep.engine.bulkhead import Bulkhead
from twinstep.engine.environment import Environment
from twinstep.engine.executor import Executor
from twinstep.engine.queue_baseline import ExecutorWithBaseline
from twinstep.engine.signals import Observer
from twinstep.jobs.app import App, load_app
from twinstep.jobs.runtime import JobRuntime
from twinstep.logs import log_signal
from twinstep.operations.broadcasting import Broadcasting
from twinstep.operations.codes import CodeDesk
from twinstep.operations.publishing import Publisher
from twinstep.operations.staff_log import StaffLog
from twinstep.push.sockets import Push
from twinstep.remote.services import Services
from twinstep.settings import STORE_SECRETS, Settings, reveal
from twinstep.shop.following import Follower
from twinstep.shop.orders import Orders
from twinstep.shop.payments import Payments
from twinstep.shop.redemptions import Redemptions
from twinstep.shop.store_orders import StoreOrders
from twinstep.shop.storefronts import Storefronts
from twinstep.shop.versions import CatalogVersions
from twinstep.worker.consumer import Consumer, Handler, cancel_all


@dataclass(frozen=True, slots=True)
class Adapters:
    store: Store
    queues: Queues
    topic: Topic
    clock: Clock = field(default_factory=SystemClock)
    random: Random = field(default_factory=SystemRandom)
    gateway: Gateway | None = None


@dataclass(frozen=True, slots=True)
class Runtime:
    """Everything that one process works with."""

    settings: Settings
    app: App
    store: Store
    queues: Queues
    clock: Clock
    catalogs: CatalogVersions
    follower: Follower | None
    """None unless the catalogue comes from the table."""
    publisher: Publisher
    executor: Executor
    orders: Orders
    payments: Payments
    store_orders: StoreOrders
    redemptions: Redemptions
    code_desk: CodeDesk
    staff_log: StaffLog
    broadcasts: Broadcasts
    broadcasting: Broadcasting
    jobs: JobRuntime
    push: Push
    options: Options
    handlers: Mapping[str, Handler]
    """Of each queue that a worker consumes, by the queue's name."""

    async def consumer(self, queue: str) -> Consumer:
        return Consumer(
            await self.queues.open(queue),
            self.handlers[queue],
            dead_letters=await self.queues.open(dead_letters(queue)),
            concurrency=self.settings.worker_concurrency,
            # Nothing waits for a late copy to be deleted, so several can share the call.
            ack_pace_s=0.5 if queue == self.settings.names.steps else 0,
        )

    def require_catalog(self) -> None:
        if self.follower and not hasattr(self.catalogs, "current"):
            raise Misconfigured(self.follower.problem)

    async def catch_up(self) -> None:
        """For a process that does not poll: another catalogue may have been published."""
        if self.follower:
            await self.follower.catch_up()

    def player(self, player_id: str) -> Player:
        now = to_datetime(self.clock.now_us())
        return Player(player_id, self.store, self.catalogs.current.catalog, now, self.broadcasts)

    async def work(self, stop: asyncio.Event) -> None:
        """Consume every queue until `stop` is set. If one consumer fails, the rest drain first."""
        self.store_orders.storefronts.warn_of_missing_settings(["google"])
        consumers = [await self.consumer(queue) for queue in self.handlers]

        async def consume(consumer: Consumer) -> None:
            try:
                await consumer.run(stop, drain_s=self.settings.drain_s)
            finally:
                stop.set()

        for result in await asyncio.gather(*map(consume, consumers), return_exceptions=True):
            if result is not None:
                raise result


@asynccontextmanager
async def open_runtime(
    settings: Settings,
    observers: Sequence[Observer] = (),
    secret_ids: Mapping[str, str] | None = None,
    *,
    polls: bool = True,
) -> AsyncIterator[Runtime]:
    """The runtime on AWS. Without TWINSTEP_CATALOG it can finish transactions, but start none.

    `secret_ids` names the settings to take from Secrets Manager, and the secret for each.
    A process that is frozen between requests `polls` for no catalogue, and leaves no task pending.
    """
    app = load_app(settings.app)
    catalog = load_catalog(settings.catalog, app.steps) if settings.catalog else None
    async with open_clients() as clients:
        secrets = await read_secrets(clients, secret_ids or {}, optional=STORE_SECRETS)
        settings = settings.model_copy(update=secrets)
        sockets_url = settings.websocket_api_url
        adapters = Adapters(
            DynamoStore(clients, settings.names.table),
            SqsQueues(clients),
            SnsTopic(clients, settings.names.topic),
            gateway=ApiGateway(clients, str(sockets_url).rstrip("/")) if sockets_url else None,
        )
        observers = [log_signal, *observers]
        async with assemble(settings, app, catalog, adapters, observers, polls=polls) as runtime:
            yield runtime


@asynccontextmanager
async def assemble(
    settings: Settings,
    app: App,
    catalog: Catalog | None,
    adapters: Adapters,
    observers: Sequence[Observer] = (),
    *,
    polls: bool = True,
) -> AsyncIterator[Runtime]:
    names, store, queues, clock = settings.names, adapters.store, adapters.queues, adapters.clock
    topic = adapters.topic if app.subscribers else None
    async with (
        Services(reveal(settings.signing_secret)) as services,
        JobRuntime(
            app,
            names=names,
            store=store,
            queues=queues,
            topic=topic,
            clock=clock,
            services=services,
            runs_built_in=bool(settings.google_service_account),
        ) as jobs,
        AsyncExitStack() as opened,
    ):
        steps = await queues.open(names.steps)
        catalogs = CatalogVersions(store, app.steps, services)
        if catalog:
            services.warn_if_unsigned(*catalog.actions.values())
            catalogs.file_actions = catalog.actions
        follower = Follower(store, catalogs, clock) if settings.catalog_source == "table" else None
        if follower:
            await follower.check()
        if catalog and not hasattr(catalogs, "current"):
            await catalogs.publish(catalog)
        if follower and polls:
            opened.push_async_callback(cancel_all, [asyncio.create_task(follower.poll())])
        push = Push(store, clock, jobs.replies, adapters.gateway)
        environment = Environment(
            store,
            steps,
            catalogs,
            Bulkhead(settings.max_in_flight),
            Bulkhead(settings.worker_concurrency, rests=True),
            topic,
            push,
            observers,
            clock,
            adapters.random,
            [key for keys in app.subscriptions.values() for key in keys],
            follower,
        )
        admission = partial(
            Admission,
            max_in_flight=settings.max_in_flight,
            rate_per_s=settings.rate_per_s,
            burst=settings.rate_burst,
        )
        executor = ExecutorWithBaseline(environment, admission())
        payments = Payments(executor, catalogs, store, clock)
        environment.on_final.append(payments.on_final)
        storefronts = Storefronts(settings, catalogs, store, clock)
        opened.push_async_callback(storefronts.aclose)
        staff_log, broadcasts = StaffLog(store, clock), Broadcasts(store, clock)
        yield Runtime(
            settings=settings,
            app=app,
            store=store,
            queues=queues,
            clock=clock,
            catalogs=catalogs,
            follower=follower,
            publisher=Publisher(store, catalogs, clock),
            executor=executor,
            orders=Orders(executor, catalogs, clock, broadcasts),
            redemptions=Redemptions(executor, catalogs, store, admission(), clock),
            code_desk=CodeDesk(store, clock, staff_log),
            payments=payments,
            store_orders=StoreOrders(storefronts, payments, jobs, admission(), clock),
            staff_log=staff_log,
            broadcasts=broadcasts,
            broadcasting=Broadcasting(broadcasts, store, clock, staff_log),
            jobs=jobs,
            push=push,
            options=Options(settings.mode, settings.fuse, settings.deadline_s),
            handlers={names.steps: executor.handle, **jobs.handlers},
        )


@asynccontextmanager
async def open_queue(name: str) -> AsyncIterator[Queue]:
    """Any SQS queue, whether or not it is a deployment's."""
    async with open_clients() as clients:
        yield await SqsQueues(clients).open(name)


async def provision_deployment(settings: Settings) -> None:
    subscriptions = load_app(settings.app).subscriptions
    async with open_clients() as clients:
        await provision(clients, settings.names, subscriptions)


def require_catalog(settings: Settings) -> None:
    if settings.catalog is None and settings.catalog_source == "file":
        raise Misconfigured("set TWINSTEP_CATALOG to the path of the catalogue")
