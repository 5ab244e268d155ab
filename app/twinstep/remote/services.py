"""The services and programs that serve a process's steps, jobs and subscribers."""

import asyncio
import logging
from typing import Self

from twinstep.core.services import Service, ServiceRequest
from twinstep.core.steps import Outcome
from twinstep.remote.dispatch import Dispatcher, Echo
from twinstep.remote.http import Http
from twinstep.remote.programs import Exec, Stdio

PROCESSES_PER_PROGRAM = 16

log = logging.getLogger(__name__)


class Services:
    """Opens one dispatcher for each service, at its first use, and closes them all on exit."""

    def __init__(self, signing_secret: str | None) -> None:
        self._signing_secret = signing_secret
        self._dispatchers: dict[Service, Dispatcher] = {}
        self._warned = False

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await asyncio.gather(*(each.close() for each in self._dispatchers.values()))
        self._dispatchers.clear()

    async def __call__(self, service: Service, request: ServiceRequest) -> Outcome:
        return await self.dispatch(service, request.model_dump_json(), key=request.key)

    async def dispatch(self, service: Service, line: str, *, key: str) -> Outcome:
        if service not in self._dispatchers:
            self._dispatchers[service] = self._open(service)
        return await self._dispatchers[service](line, key=key)

    def warn_if_unsigned(self, *services: Service) -> None:
        """Say, once in this process, that calls to a URL will carry no signature."""
        if any(each.url for each in services) and not (self._signing_secret or self._warned):
            self._warned = True
            log.warning("TWINSTEP_SIGNING_SECRET is not set, so calls to services are unsigned")

    def _open(self, service: Service) -> Dispatcher:
        timeout_s, results = service.timeout_s, service.results
        if service.url:
            self.warn_if_unsigned(service)
            return Http(
                str(service.url),
                timeout_s=timeout_s,
                signing_secret=self._signing_secret,
                results=results,
            )
        if service.exec:
            return Exec(
                service.exec,
                timeout_s=timeout_s,
                concurrency=PROCESSES_PER_PROGRAM,
                results=results,
            )
        if service.stdio:
            # The error may be a stray log line. The true answer would then follow it, and be
            # taken for the answer about another player's step.
            return Stdio(
                service.stdio,
                timeout_s=timeout_s,
                concurrency=PROCESSES_PER_PROGRAM,
                replace_after_error=True,
                results=results,
            )
        return Echo()
