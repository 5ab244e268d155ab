"""A row as DynamoDB holds it. PynamoDB describes and converts it, and does no I/O."""

import zlib
from typing import Any

from pynamodb.attributes import Attribute, NumberAttribute, UnicodeAttribute
from pynamodb.expressions.condition import Condition
from pynamodb.indexes import GlobalSecondaryIndex, KeysOnlyProjection
from pynamodb.models import Model

from twinstep.aws import resources
from twinstep.core.codec import JsonObject, check_format
from twinstep.core.errors import Unreadable
from twinstep.core.rows import Key, Row


class PendingIndex(GlobalSecondaryIndex["Item"]):
    """Sparse: only a pending row has these attributes, so no other write pays for the index."""

    class Meta:
        index_name = resources.PENDING_INDEX
        projection = KeysOnlyProjection()

    shard = NumberAttribute(hash_key=True, attr_name=resources.PENDING_PARTITION_KEY)
    since_us = NumberAttribute(range_key=True, attr_name=resources.PENDING_SORT_KEY)


class Item(Model):
    partition = UnicodeAttribute(hash_key=True, attr_name=resources.PARTITION_KEY)
    name = UnicodeAttribute(range_key=True, attr_name=resources.SORT_KEY)
    format = NumberAttribute()
    version = NumberAttribute()
    data = UnicodeAttribute()
    expires_at_s = NumberAttribute(null=True, attr_name=resources.TTL_ATTRIBUTE)
    pending_shard = NumberAttribute(null=True, attr_name=resources.PENDING_PARTITION_KEY)
    pending_since_us = NumberAttribute(null=True, attr_name=resources.PENDING_SORT_KEY)
    pending = PendingIndex()


_READ: list[Attribute[Any]] = [Item.version, Item.data, Item.expires_at_s, Item.pending_since_us]


def to_item(row: Row) -> JsonObject:
    """Through each attribute, since building a whole Item takes several times as long."""
    values: list[tuple[Attribute[Any], object]] = [
        (Item.format, row.format),
        (Item.version, row.version),
        (Item.data, row.data),
    ]
    if row.expires_at_s is not None:
        values.append((Item.expires_at_s, row.expires_at_s))
    if row.pending_since_us is not None:
        shard = zlib.crc32("".join(row.key).encode()) % resources.PENDING_SHARDS
        values += [(Item.pending_since_us, row.pending_since_us), (Item.pending_shard, shard)]
    spelt = {each.attr_name: {each.attr_type: each.serialize(value)} for each, value in values}
    return from_key(row.key) | spelt


def to_row(raw: JsonObject) -> Row:
    key = to_key(raw)
    try:
        # First, since another format may give the other attributes other types.
        found = raw.get("format", {}).get("N")
        check_format(stored_format := found and Item.format.deserialize(found))
        version, data, expires_at_s, pending_since_us = (
            each.deserialize(each.get_value(raw[each.attr_name])) if each.attr_name in raw else None
            for each in _READ
        )
        if version is None or data is None:
            raise Unreadable("it lacks its version or its data")
    except (Unreadable, TypeError) as error:
        raise Unreadable(f"the row {key.name!r} of {key.partition!r}: {error}") from error
    return Row(key, version, data, expires_at_s, pending_since_us, stored_format)


def from_key(key: Key) -> JsonObject:
    return {resources.PARTITION_KEY: {"S": key.partition}, resources.SORT_KEY: {"S": key.name}}


def to_key(raw: JsonObject) -> Key:
    return Key(raw[resources.PARTITION_KEY]["S"], raw[resources.SORT_KEY]["S"])


def expression(field: str, condition: Condition) -> JsonObject:
    """The request parameters that state a condition in `field`."""
    names: dict[str, str] = {}
    values: JsonObject = {}
    parameters: JsonObject = {field: condition.serialize(names, values)}
    parameters["ExpressionAttributeNames"] = {alias: name for name, alias in names.items()}
    if values:
        parameters["ExpressionAttributeValues"] = values
    return parameters


# Spelling a condition costs as much as spelling its item, so each is spelt once.
_ABSENT = expression("ConditionExpression", Item.partition.does_not_exist())
_AT_VERSION = expression("ConditionExpression", Item.version == 0)


def at_version(expected: int | None) -> JsonObject:
    if expected is None:
        return _ABSENT
    (placeholder,) = _AT_VERSION["ExpressionAttributeValues"]
    return _AT_VERSION | {"ExpressionAttributeValues": {placeholder: {"N": str(expected)}}}


def table_schema() -> JsonObject:
    """The keys and the index, as CreateTable and CloudFormation both spell them."""
    schema = Item._get_schema()
    return {
        "AttributeDefinitions": schema["attribute_definitions"],
        "KeySchema": _hash_first(schema["key_schema"]),
        "GlobalSecondaryIndexes": [
            {
                "IndexName": index["index_name"],
                "KeySchema": _hash_first(index["key_schema"]),
                "Projection": index["projection"],
            }
            for index in schema["global_secondary_indexes"]
        ],
    }


def _hash_first(keys: list[Any]) -> list[Any]:
    return sorted(keys, key=lambda key: key["KeyType"])
