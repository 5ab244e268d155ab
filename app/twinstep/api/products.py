"""The shop."""

from bisect import bisect_right
from datetime import datetime

from pydantic import BaseModel, Field

from twinstep.api.routing import CurrentCaller, CurrentPaging, CurrentRuntime, player_router
from twinstep.core.codec import JsonObject
from twinstep.core.paging import Entries, cursor_at
from twinstep.economy.catalog import Catalog
from twinstep.economy.mechanics import BUILT_IN_ACTIONS
from twinstep.shop.listings import Listing, list_products

router = player_router("shop")

_LISTING = "products"


class ProductView(BaseModel):
    id: str = Field(examples=["pull_10"])
    name: str
    price: dict[str, int] = Field(
        description="By currency or item. A purchase may send it back as `expected_price`.",
        examples=[{"gem": 3000}],
    )
    paid_only: bool = Field(description="Whether some of the price takes only paid currency.")
    gives: list[JsonObject] = Field(
        description="The built-in steps that it acquires.",
        examples=[[{"action": "lottery.draw", "lottery": "standard", "count": 10}]],
    )
    available: bool = Field(description="Whether this player can buy it now, given the price.")
    code: str | None = Field(description="If not, what a purchase would be refused with.")
    remaining: int | None = Field(description="Purchases left to this player. Null: no limit.")
    stock: int | None = Field(description="Purchases left to all players together, if limited.")
    resets_at: datetime | None = Field(description="When the tightest limit starts again.")
    stage: int | None = Field(description="Of a step-up product, counted from 1.")
    starts_at: datetime | None
    ends_at: datetime | None


@router.get("/products")
async def get_products(
    caller: CurrentCaller, runtime: CurrentRuntime, paging: CurrentPaging
) -> Entries[ProductView]:
    """Every product in order of id, with its price and what is left for this player."""
    rules, player = runtime.catalogs.current, runtime.player(caller.player)
    ids = rules.publicity.product_ids(player.now)
    start = bisect_right(ids, paging.place(_LISTING) or "")
    page = ids[start : start + paging.limit]
    listings = await list_products(rules, player, page)
    return Entries(
        entries=[_view(product, listing, rules.catalog) for product, listing in listings.items()],
        next=cursor_at(_LISTING, page[-1]) if start + len(page) < len(ids) else None,
    )


def _view(product_id: str, listing: Listing, catalog: Catalog) -> ProductView:
    product, offer = catalog.products[product_id], listing.offer
    # The arguments of a studio's own steps may not be meant for players.
    shown = [step for step in offer.acquire if step.action in BUILT_IN_ACTIONS]
    return ProductView(
        id=product_id,
        name=product.name,
        price=offer.price,
        paid_only=any(cost.paid_only for cost in offer.costs),
        gives=[{"action": step.action, **step.model_dump(exclude_none=True)} for step in shown],
        available=listing.code is None,
        code=listing.code,
        remaining=listing.allowance.left if listing.allowance else None,
        stock=listing.stock,
        resets_at=listing.allowance.resets_at if listing.allowance else None,
        stage=None if listing.stage is None else listing.stage + 1,
        starts_at=product.starts_at and catalog.instant(product.starts_at),
        ends_at=product.ends_at and catalog.instant(product.ends_at),
    )
