"""KeyedLocks stored and queued values into JSON and back."""

from typing import Any, Generic, TypeVar

import orjson
from pydantic import TypeAdapter, ValidationError

from twinstep.core.errors import Unreadable

FORMAT = 1
"""The version that every row and message carries. A newer one is never guessed at."""

JsonObject = dict[str, Any]
T = TypeVar("T")


def check_format(found: object) -> None:
    if found != FORMAT:
        raise Unreadable(f"format {found!r} is unknown: this release reads format {FORMAT}")


class Codec(Generic[T]):
    """Encodes one type. Defaults are left out, so a field's default must never change."""

    def __init__(self, kind: type[T]) -> None:
        self._adapter = TypeAdapter(kind)
        self._name = kind.__name__

    def encode(self, value: T) -> str:
        return self._adapter.dump_json(value, exclude_defaults=True).decode()

    def decode(self, text: str) -> T:
        try:
            return self._adapter.validate_json(text)
        except ValidationError as error:
            raise Unreadable(f"not a {self._name}: {error.errors()[0]['msg']}") from error

    def encode_message(self, value: T) -> str:
        """One line of JSON that names its format and that SQS and SNS will accept."""
        fields = self._adapter.dump_python(value, mode="json", exclude_defaults=True)
        text = orjson.dumps({"format": FORMAT, **fields}).decode()
        # JSON allows these two characters unescaped, and SQS does not.
        return text.replace("\ufffe", "\\ufffe").replace("\uffff", "\\uffff")

    def decode_message(self, text: str) -> T:
        try:
            fields = orjson.loads(text)
        except orjson.JSONDecodeError as error:
            raise Unreadable(f"not JSON: {error}") from error
        check_format(fields.get("format") if isinstance(fields, dict) else None)
        return self.decode(text)
