"""Puts the routes together."""

from importlib.metadata import version

from fastapi import FastAPI
from fastapi.middleware.cors import CORSMiddleware

from twinstep.api import (
    broadcasts,
    catalog_history,
    codes,
    draws,
    health,
    history,
    holdings,
    jobs,
    lookups,
    lotteries,
    names,
    operations,
    packs,
    products,
    staff,
    state,
    stores,
    transactions,
)
from twinstep.api.console import routes as console
from twinstep.api.documentation import DocumentedApi
from twinstep.api.problems import answer_errors_as_problems
from twinstep.api.shedding import Shedding
from twinstep.api.tokens import Verifier
from twinstep.wiring import Runtime

_ROUTERS = (
    transactions.router,
    transactions.admin,
    products.router,
    names.router,
    codes.router,
    codes.admin,
    packs.router,
    packs.admin,
    stores.router,
    stores.notifications,
    *history.routers,
    *draws.routers,
    *holdings.routers,
    lotteries.router,
    *state.routers,  # After the other views, since a player's id may end in `/state`.
    jobs.admin,
    operations.router,
    catalog_history.admin,
    staff.admin,
    lookups.admin,
    broadcasts.admin,
    health.router,
)


def create_api(runtime: Runtime, verifier: Verifier, *, docs: bool = True) -> FastAPI:
    api = DocumentedApi(
        title="Twinstep",
        summary="Every charge ends in delivery or an exact refund, once.",
        version=version("twinstep"),
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    api.state.runtime, api.state.verifier = runtime, verifier
    verifier.warn_of_weak_settings()
    state.warn_of_unreadable_state()
    runtime.store_orders.storefronts.warn_of_missing_settings()
    runtime.store_orders.storefronts.warn_if_google_cannot_push()
    answer_errors_as_problems(api)
    for router in _ROUTERS:
        api.include_router(router)
    api.add_middleware(Shedding, room=runtime.executor.waiting_room)
    if docs:
        api.serve_docs()
    if runtime.settings.console:
        api.include_router(console.router)
    if runtime.settings.cors_origins:
        api.add_middleware(
            CORSMiddleware,
            allow_origins=runtime.settings.cors_origins,
            allow_methods=["GET", "POST"],
            allow_headers=["Authorization", "Idempotency-Key", "If-None-Match", "Prefer"],
            expose_headers=["ETag", "Location", "Retry-After"],
        )
    return api
