"""A client of the HTTP API that does what every client must, so that nothing is bought twice."""

from twinstep.client.calls import Client
from twinstep.client.outcomes import Balance, Outcome, OutcomeUnknown, Prize, Refusal
from twinstep.client.session import Connected, Session, Settled, Unknown

__all__ = [
    "Balance",
    "Client",
    "Connected",
    "Outcome",
    "OutcomeUnknown",
    "Prize",
    "Refusal",
    "Session",
    "Settled",
    "Unknown",
]
