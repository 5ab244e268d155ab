"""A shop of real size, in the keys that the released commit has. To see it as a catalogue:

python -m loadtest.real_shop > real_shop.json
"""

import json
from typing import Any

from loadtest.plan import PRICE, Habits

_PULLS = 10
_PRIZES = {
    tier: [f"{noun}_{number:03}" for number in range(count)]
    for tier, noun, count in [("ssr", "legend", 30), ("sr", "hero", 70), ("rare", "weapon", 200)]
}
# A second copy of a character becomes shards. Weapons pile up.
_SHARDS = dict.fromkeys(_PRIZES["ssr"], 50) | dict.fromkeys(_PRIZES["sr"], 10)

VETERANS = Habits(
    prizes=[item for items in _PRIZES.values() for item in items],
    owned_share=0.8,
    # Up to the hard pity, so that the players stand at every point of it.
    earlier_purchases=9,
    duplicates={item: ("shard", count) for item, count in _SHARDS.items()},
    with_each_purchase={"spark": _PULLS},
)


def catalogue() -> dict[str, Any]:
    items: dict[str, dict[str, Any]] = {
        item: {"name": item.replace("_", " ").title()}
        for item in [*VETERANS.prizes, "shard", "spark"]
    }
    for item, count in _SHARDS.items():
        items[item] |= {"max": 1, "converts_to": {"item": "shard", "count": count}}
    ssr, sr, rare = ([{"item": item} for item in prizes] for prizes in _PRIZES.values())
    tiers = [
        {
            "name": "ssr",
            "rate": "0.6%",
            "pity": {"soft_from": 74, "soft_step": "6%", "hard": 90},
            "featured": {"rate": "50%", "guarantee_after": 1},
            "prizes": [ssr[0] | {"featured": True}, *ssr[1:]],
        },
        {
            "name": "sr",
            "rate": "5.1%",
            "pity": {"soft_from": 9, "soft_step": "51%", "hard": 10},
            "prizes": sr,
        },
        {"name": "rare", "prizes": rare},
    ]
    ten_pull = {
        "consume": [
            {"action": "limit.count", "counter": "festival", "max": 10_000, "reset": "daily"},
            {"action": "wallet.withdraw", "currency": "gem", "amount": PRICE},
        ],
        "acquire": [{"action": "lottery.draw", "lottery": "festival", "count": _PULLS}],
    }
    return {
        "format": 1,
        "timezone": "Asia/Tokyo",
        "currencies": {"gem": {"name": "Gem"}},
        "items": items,
        "lotteries": {"festival": {"spark": {"item": "spark"}, "tiers": tiers}},
        "products": {"pull_10": ten_pull},
    }


if __name__ == "__main__":
    print(json.dumps(catalogue(), indent=1))
