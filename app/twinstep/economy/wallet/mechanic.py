"""The wallet: its steps, its warnings and what its player sees."""

from collections.abc import Iterator

from pydantic import BaseModel, Field

from twinstep.core.codec import JsonObject
from twinstep.core.paging import Entries, Paging
from twinstep.economy.catalog import Catalog, Product
from twinstep.economy.changes import Phrase, Section
from twinstep.economy.fields import Problem, within
from twinstep.economy.limits.steps import CountLimit
from twinstep.economy.mechanic import Mechanic, Player
from twinstep.economy.passes.steps import RequireItem, RequirePass
from twinstep.economy.step_up.model import Stage
from twinstep.economy.wallet.audit import RULES
from twinstep.economy.wallet.debt import Debt
from twinstep.economy.wallet.model import Wallet
from twinstep.economy.wallet.steps import Deposit, Withdraw

_TAKING_NOTHING = (CountLimit.action, RequireItem.action, RequirePass.action)


class Balance(BaseModel):
    free: int
    paid: int
    total: int
    debt: int = Field(description="Left by a store's refund. Whatever comes in pays it first.")


class WalletView(BaseModel):
    balances: dict[str, Balance] = Field(
        examples=[{"gem": {"free": 300, "paid": 1000, "total": 1300, "debt": 0}}]
    )


class LotView(BaseModel):
    currency: str = Field(examples=["gem"])
    units: int = Field(description="How many are left.", examples=[1000])
    unit_price: str = Field(description="An exact fraction of minor units.", examples=["6/5"])
    paid_in: str = Field(examples=["JPY"])


async def get_wallet(player: Player) -> WalletView:
    """The balance of every currency in the catalogue."""
    wallets = await player.read(Wallet, player.catalog.currencies)
    for wallet in wallets.values():
        wallet.take_expired(player.now)
    owing = [name for name, wallet in wallets.items() if wallet.in_debt]
    debts = await player.read(Debt, owing) if owing else {}
    balances = {
        name: Balance(
            free=w.balance - w.paid,
            paid=w.paid,
            total=w.balance,
            debt=debts.get(name, Debt()).amount,
        )
        for name, w in wallets.items()
    }
    return WalletView(balances=balances)


async def get_lots(player: Player, paging: Paging) -> Entries[LotView]:
    """Paid currency, in the order that it will be spent. `limit` counts currencies."""
    wallets, cursor = await player.page(Wallet, paging)
    lots = [
        LotView(currency=name, units=lot.units, unit_price=lot.unit_price, paid_in=lot.paid_in)
        for name, wallet in wallets.items()
        for lot in wallet.lots
    ]
    return Entries(entries=lots, next=cursor)


def _warnings(catalog: Catalog) -> Iterator[Problem]:
    for name, product in catalog.products.items():
        yield from within(("products", name), _price_warnings(product))


def _price_warnings(product: Product) -> Iterator[Problem]:
    for location, part in (product.stages | {(): product}).items():
        bought_with = (product.stages.values() or [product]) if part is product else [part]
        free = _is_free(product) and any(map(_is_free, bought_with))
        for index, step in enumerate(part.acquire):
            if step["action"] == Deposit.action and step.get("price"):
                where = (*location, "acquire", index, "price")
                yield from within(where, code_warnings(step["price"]))
                if free:
                    yield where, "this gives paid currency, but the product costs nothing"


def _is_free(stage: Stage) -> bool:
    return all(step["action"] in _TAKING_NOTHING for step in stage.consume)


def code_warnings(price: JsonObject) -> Iterator[Problem]:
    import iso4217  # Slow to load, and only `catalog check` needs it.

    code = price["currency"]
    if code not in iso4217.raw_table:
        named = (each.code for each in iso4217.Currency if each.currency_name.upper() == code)
        hint = next((f"; did you mean {meant!r}?" for meant in named), "")
        yield ("currency",), f"{code!r} is not a current ISO 4217 code{hint}"


def _withdraw_phrase(step: Withdraw) -> Phrase:
    return Phrase("price", f"{step.amount} {'paid ' * step.paid_only}{step.currency}")


def _deposit_phrase(step: Deposit) -> Phrase:
    paid = f" (paid, for {step.price.amount} {step.price.currency})" if step.price else ""
    lasting = f" for {step.expires_after_days} days" if step.expires_after_days else ""
    until = f" until {step.expires_at}" if step.expires_at else ""
    return Phrase("gives", f"{step.amount} {step.currency}{paid}{lasting}{until}")


WALLET = Mechanic(
    steps=(Withdraw, Deposit),
    warnings=_warnings,
    views={"wallet": get_wallet},
    staff_views={"wallet/lots": get_lots},
    audit_rules=RULES,
    sections=[Section("currencies", "currency", holds="their balances")],
    phrases={Withdraw: _withdraw_phrase, Deposit: _deposit_phrase},
)
