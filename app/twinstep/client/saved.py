"""One player's requests on disk, a file each, from before they are sent until acknowledged."""

import hashlib
import logging
import os
import uuid
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from twinstep.client.outcomes import Outcome

_log = logging.getLogger(__name__)


class Ending(BaseModel):
    status: Literal["completed", "refused", "rejected"]
    code: str | None = None
    transaction: Outcome | None = None


class SavedRequest(BaseModel):
    format: Literal[1] = 1
    key: str
    at_s: float
    path: str
    body: dict[str, Any] | None
    ending: Ending | None = None


class SavedRequests:
    def __init__(self, folder: Path, player: str) -> None:
        # A player's id may be no file name, or differ from another only in case.
        self._folder = folder / _digest(player)

    def write(self, request: SavedRequest) -> None:
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        draft = self._folder / f"{uuid.uuid4()}.draft"
        with draft.open("wb") as file:
            file.write(request.model_dump_json().encode())
            file.flush()
            os.fsync(file.fileno())
        draft.replace(self._path(request.key))

    def read(self, key: str) -> SavedRequest | None:
        return _read(self._path(key))

    def remove(self, key: str) -> None:
        self._path(key).unlink(missing_ok=True)

    def oldest_first(self) -> list[SavedRequest]:
        found = filter(None, map(_read, self._folder.glob("*.json")))
        return sorted(found, key=lambda request: request.at_s)

    def _path(self, key: str) -> Path:
        return self._folder / f"{_digest(key)}.json"


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def _read(path: Path) -> SavedRequest | None:
    try:
        return SavedRequest.model_validate_json(path.read_bytes())
    except FileNotFoundError:
        return None
    except ValidationError:
        _log.warning("%s is damaged or from a later release, and is left as it is", path)
        return None
