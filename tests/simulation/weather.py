"""Which faults one schedule has, how often, and the history of what happened in it."""

import asyncio
from collections import Counter

FAULTS = {
    "read": ("throttled", "slow", "torn", "crash", "cancel"),
    "commit": (
        *("throttled", "slow", "reply_lost", "lands_late", "crash", "cancel"),
        *("conflict", "conflicts_with_itself"),
    ),
    "send": (
        *("throttled", "slow", "reply_lost", "lands_late", "crash", "cancel"),
        *("partial", "duplicated", "reordered"),
    ),
    "receive": ("throttled", "reply_lost", "crash", "duplicated"),
    "delete": ("throttled", "lands_late", "crash", "ignored", "partial"),
    "hide": ("throttled", "lands_late", "crash"),
    "publish": ("throttled", "slow", "reply_lost", "crash", "partial"),
    "guild": ("throttled", "slow", "hangs", "reply_lost", "lands_late", "crash", "cancel"),
}
_SERVICES = (("read", "commit"), ("commit",), ("send",), ("guild",), ("publish",))


class Weather:
    """Each schedule has only some kinds of fault, so that a rare kind is not always drowned out."""

    def __init__(self, random, storm_s):
        self.random = random
        self.storm_s = storm_s
        self.history = []
        self.seen = Counter()
        self.violations = []
        self.now_s = asyncio.get_running_loop().time
        self.latency_s = random.choice((0.002, 0.02, 0.2))
        self.skew_s = random.choice((0, 0.05, 2, 100))
        self._rate = random.choice((0.03, 0.1, 0.2, 0.35))
        self._faults = {
            call: [fault for fault in faults if random.random() < 0.5]
            for call, faults in FAULTS.items()
        }
        self._down = random.choice(_SERVICES) if self.chance(0.15) else ()
        self._down_from_s = random.uniform(0, min(storm_s, 2))

    @property
    def stormy(self):
        return self.now_s() < self.storm_s

    def chance(self, probability):
        return self.random.random() < probability

    def fault_for(self, call):
        if not self.stormy:
            return None
        if call in self._down and 0 < self.now_s() - self._down_from_s < 3:
            return "hangs" if call == "guild" else "throttled"
        if self._faults[call] and self.chance(self._rate):
            return self.random.choice(self._faults[call])
        return None

    def long_delay_s(self):
        """Mostly just enough for the late copy to overtake, and sometimes past every deadline."""
        return self.random.uniform(0.5, 30 if self.chance(0.1) else 2.5)

    def note(self, who, what, detail=""):
        self.history.append((self.now_s(), who, what, detail))
        self.seen[what] += 1

    def require(self, holds, promise, *evidence):
        """Nothing is raised here, since the engine would take it for a fault and try again."""
        if not holds:
            self.violations.append(f"{promise}: {', '.join(map(str, evidence))}")
            self.note("oracle", "violation", self.violations[-1])
