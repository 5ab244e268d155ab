"""Looks for an id in the table, with none of the product's own search."""

import re


def naming(rows, player):
    """The keys of the rows that hold the id as a word. A catalogue is base64, and names nobody."""
    word = re.compile(rf"(?<![A-Za-z0-9]){re.escape(player)}(?![A-Za-z0-9])")
    return [
        key
        for key, row in rows.items()
        if not key.partition.startswith("catalog#") and word.search(" ".join([*key, row.data]))
    ]
