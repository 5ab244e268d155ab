"""A lottery with every kind of prize and rule, and what must hold of its draws."""

from collections import Counter

KIT = [
    {"item": "idol", "count": 1},
    {"item": "potion", "count": 2},
    {"currency": "gem", "amount": 5},
]
IDOL = {"max": 1, "converts_to": [{"item": "shard", "count": 2}, {"currency": "gem", "amount": 3}]}
BANNER = {
    "tiers": [
        {
            "name": "top",
            "rate": "50%",
            "chosen": {"guarantee_after": 1},
            "pity": {"curve": {1: "50%", 2: "0%", 4: "100%"}},
            "prizes": [{"item": "sword"}, {"item": "potion"}, {"item": "idol"}],
        },
        {
            "name": "rest",
            "prizes": [{"currency": "gem", "amount": 15}, {"name": "kit", "rewards": KIT}],
        },
    ]
}


def name_of(goods):
    return goods.get("item") or goods.get("currency") or goods["name"]


def worth(name, count):
    """A kit and an idol count as their parts, so a conversion changes nothing."""
    parts = {"kit": KIT, "idol": IDOL["converts_to"]}.get(name)
    if not parts:
        return Counter({name: count})
    return sum(
        (worth(name_of(p), count * p.get("count", p.get("amount"))) for p in parts), Counter()
    )


def check_pulls(require, player, pulls):
    """A choice stands among the pulls, with no tier."""
    choice, missed = None, False
    for pull in pulls:
        if not pull["tier"] and pull["item"] != choice:
            choice, missed = pull["item"], False
        elif pull["tier"] == "top" and choice:
            require(pull["item"] == choice or not missed, "a choice is guaranteed", player)
            missed = pull["item"] != choice
    tiers = "!" + "".join("!" if each["tier"] == "top" else "." for each in pulls if each["tier"])
    require("!.!" not in tiers and "...." not in tiers, "a curve holds", player, tiers)
