"""A store goes on sending a refund until it is acknowledged, whether or not its player is left."""

from tests.stores.checkout import SECRET, Session
from tests.stores.market import SHOP
from twinstep import App
from twinstep.catalog.loading import load_catalog
from twinstep.core.rows import player_of
from twinstep.settings import Settings
from twinstep.testing.memory import MemoryQueues, MemoryStore
from twinstep.testing.world import provision_in_memory
from twinstep.wiring import Adapters, assemble


async def test_a_refund_for_a_deleted_player_is_recorded():
    settings, app = Settings.model_validate({"stripe_webhook_secret": SECRET}), App()
    table, queues, session = MemoryStore(), MemoryQueues(), Session("p1")
    adapters = Adapters(table, queues, provision_in_memory(queues, settings, app))
    async with assemble(settings, app, load_catalog(SHOP, []), adapters) as runtime:
        await runtime.store_orders.hear("stripe", *session.completed(), options=runtime.options)
        for key in [key for key in table.rows if player_of(key) == "p1"]:
            del table.rows[key]

        await runtime.store_orders.hear("stripe", *session.refunded(), options=runtime.options)

        order = (await runtime.payments.find("stripe", session.id)).order
        assert (order.share, order.taking()["debt"]) == (1, [{"currency": "gem", "amount": 1000}])
