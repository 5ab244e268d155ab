"""The route by which an admin starts a job."""

import hashlib
from http import HTTPStatus
from typing import Annotated, Any

import orjson
from fastapi import Path, Request, Response
from pydantic import BaseModel, ConfigDict, Field

from twinstep.api.problems import problems
from twinstep.api.routing import CurrentCaller, CurrentRuntime, admin_router, with_whole_floats
from twinstep.api.staff import Reason
from twinstep.api.transactions import CurrentOptions, IdempotencyKey
from twinstep.core.acts import Act
from twinstep.core.ports import Store
from twinstep.core.rows import Key
from twinstep.jobs.client import Enqueued, job_message

admin = admin_router()


class NewJob(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    payload: Any = Field({}, examples=[{"player": "p1", "subject": "Welcome"}])
    hedged: bool = Field(False, description="Also run it at once, in this server.")
    reason: Reason = None


@admin.post(
    "/jobs/{name}",
    response_description="It was hedged, and is done or was dropped by its policy.",
    responses={202: {"model": Enqueued, "description": "A worker will run it."}}
    | problems(400, 404, 413),
)
async def enqueue_job(
    name: Annotated[str, Path(max_length=100, examples=["mail.deliver"])],
    key: IdempotencyKey,
    body: NewJob,
    caller: CurrentCaller,
    runtime: CurrentRuntime,
    options: CurrentOptions,
    request: Request,
    response: Response,
) -> Enqueued:
    """Enqueue one of the app's jobs. Repeats with the same key and payload are one job."""
    as_sent = with_whole_floats(await request.body())
    if as_sent and await _has_record(runtime.store, key, name, as_sent["payload"]):
        body = NewJob.model_validate(as_sent)
    job = job_message(runtime.jobs.known, name, body.payload, key)
    act = Act("job", caller.player, body.reason)
    await runtime.staff_log.record(act, {"job": name, "id": job.id}, key=key)
    enqueued = await runtime.jobs.client.enqueue(
        name, body.payload, hedged=body.hedged, key=key, timeout_s=options.deadline_s
    )
    if enqueued.status == "queued":
        response.status_code = HTTPStatus.ACCEPTED
    return enqueued


async def _has_record(store: Store, key: str, job: str, payload: object) -> bool:
    """Whether this very job has been tried before. The row's name is part of the stored format."""
    whole = orjson.dumps([key, job, payload], option=orjson.OPT_SORT_KEYS)
    record = Key(f"job#{hashlib.sha256(whole).hexdigest()[:32]}", "job#")
    return record in await store.read([record])
