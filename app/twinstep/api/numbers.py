"""Reads `1.0` in a request as `1`, since some game engines write every number that way."""

import json
from decimal import Context, Decimal
from typing import Any

import orjson

_LARGEST_EXACT = 2**53 - 1
"""Past it, a sender's float may already have been rounded to another whole number."""


def with_whole_numbers(document: bytes) -> Any:
    """Parse JSON that orjson has accepted. Only the standard parser shows a number's digits."""
    return json.loads(document, parse_float=_number, parse_int=orjson.loads)


def _number(digits: str) -> int | float:
    value = float(digits)
    # The digits decide: as a float, 1.00000000000000000001 is whole.
    if abs(value) <= _LARGEST_EXACT and Decimal(digits, Context(traps=[])) == int(value):
        return int(value)
    return value
