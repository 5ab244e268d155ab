"""Another team's service, which keeps the contract of a remote step and no more than that."""

from contextvars import ContextVar

from twinstep import App, Applied, Refused, RemoteStep

APP = App()
CALLER = ContextVar("CALLER")
"""The process that the running task belongs to."""


class Guild:
    def __init__(self, weather):
        self.standing = set()
        """The keys that have applied, and have not been undone."""
        self._weather = weather
        self._answers = {}

    async def contribute(self, key):
        if key not in self._answers:
            refuses = self._weather.chance(0.2)
            self._answers[key] = Refused("guild_full") if refuses else Applied()
            if not refuses:
                self.standing.add(key)
        return self._answers[key]

    async def withdraw(self, key):
        self._weather.require(self._answers.get(key) == Applied(), "only applies are undone", key)
        self.standing.discard(key)

    async def notify(self, key):
        """It comes after a delivery, so its refusals block the transaction until they stop."""
        if key not in self.standing and self._weather.stormy and self._weather.chance(0.6):
            return Refused("guild_closed")
        self.standing.add(key)
        return Applied()


async def _ask(operation, call):
    process = CALLER.get()
    return await process.link.call("guild", lambda: operation(process.guild, call.key))


async def serve(service, request):
    """The catalogue's actions. The guild is behind every URL, and shares its keys between them."""
    return Applied() if service.echo else await _ask(Guild.contribute, request)


@APP.step
class Contribute(RemoteStep):
    action = "guild.contribute"

    async def apply(self, call):
        return await _ask(Guild.contribute, call)

    async def undo(self, call, result):
        await _ask(Guild.withdraw, call)


@APP.step
class Notify(RemoteStep):
    action = "guild.notify"
    phases = ("acquire",)

    async def apply(self, call):
        return await _ask(Guild.notify, call)


@APP.subscriber("analytics", "*")
async def _subscribe(event, context):
    """Events are published only if something subscribes. The oracle hears them at the topic."""
