"""Reads YAML or JSON into a tree that remembers its lines, within bounds that aliases obey too."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from ruamel.yaml import YAML, events
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.reader import ReaderError

from twinstep.core.limits import MAX_BALANCE, MAX_NESTING
from twinstep.economy.fields import Location

MAX_VALUES = 200_000
_CHARACTERS_PER_VALUE = 32
_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
_ODD_SPACES = {"\t": "a tab", "\xa0": "a no-break space", "\u3000": "a full-width space"}
# A leading zero is octal to some readers and decimal to others, so it stays text.
_INTEGER = re.compile(r"[-+]?(0|[1-9][0-9]*(_[0-9]+)*)")
_DECIMAL = re.compile(r"[-+]?[0-9]{0,20}\.[0-9]{1,20}([eE][-+]?[0-9]{1,2})?")
TOO_LARGE = math.inf
"""Stands for an integer past any balance, which is a mistake unless its field holds text."""


class Malformed(Exception):
    def __init__(self, line: int, message: str) -> None:
        super().__init__(message)
        self.line = line


@dataclass(slots=True)
class Node:
    line: int
    value: "dict[str, Node] | list[Node] | str | float | None"
    label: str | int = ""
    """Its key or its index, as written."""
    typed: str = ""
    """What was typed, if it was read as a number, a boolean or null."""
    bare_key: bool = False
    """Whether it is a key with no colon that follows unquoted text, as in `{text: Hi, all}`."""
    dropped: bool = False
    damaged: bool = False
    """Whether something inside it was dropped."""

    def plain(self) -> Any:
        """Its value as ordinary data. What was dropped goes for good."""
        if isinstance(self.value, dict):
            self.value = {key: node for key, node in self.value.items() if not node.dropped}
            return {key: node.plain() for key, node in self.value.items()}
        if isinstance(self.value, list):
            self.value = [node for node in self.value if not node.dropped]
            return [node.plain() for node in self.value]
        return self.value

    def children(self) -> list["Node"]:
        if isinstance(self.value, dict):
            return list(self.value.values())
        return self.value if isinstance(self.value, list) else []

    def walk(self) -> Iterator["Node"]:
        yield self
        for child in self.children():
            yield from child.walk()

    def select(self, pattern: str) -> list["Node"]:
        """The nodes at a dotted path, in which `*` is any key or index."""
        nodes = [self]
        for part in pattern.split("."):
            nodes = [
                each for node in nodes for each in node.children() if part in ("*", each.label)
            ]
        return nodes

    def path(self, location: Location) -> list["Node"]:
        """The nodes from this one down to the location, as far as they exist."""
        nodes = [self]
        for part in location:
            value = nodes[-1].value
            if isinstance(value, dict) and part in value:
                nodes.append(value[str(part)])
            elif isinstance(value, list) and isinstance(part, int) and part < len(value):
                nodes.append(value[part])
            else:
                break
        return nodes


def parse(data: bytes) -> tuple[Node, list[tuple[int, str]]]:
    """The tree, and a line and a message for each slip that it survives. Raises Malformed."""
    # The C parser is faster, but it refuses some YAML 1.2, such as `{url: http://host:80}`.
    builder = _Builder(YAML(typ="safe", pure=True).parse(data))
    try:
        return builder.document(), builder.slips
    except MarkedYAMLError as error:
        mark, began = error.problem_mark or error.context_mark, error.context_mark
        since = f" ({error.context} from line {began.line + 1})" if began else ""
        message = f"not valid YAML: {error.problem}{since}{_odd_space(data, mark.line + 1)}"
        raise Malformed(mark.line + 1, message) from error
    except ReaderError as error:
        if error.encoding != "unicode":
            line = data.count(b"\n", 0, error.position) + 1
            raise Malformed(line, "this is not UTF-8: save the file as UTF-8") from error
        line = data.decode(errors="ignore").count("\n", 0, error.position) + 1
        raise Malformed(line, "a control character is not allowed here") from error
    except (ValueError, OverflowError, AssertionError) as error:
        # What the parser raises for an escape past U+10FFFF, half a pair, or `%YAML 1.3`.
        raise Malformed(builder.line, f"not valid YAML: {error}") from error


def _odd_space(data: bytes, line: int) -> str:
    """Names a character that looks like a space and is not one, on this line or the one before."""
    lines = data.split(b"\n")
    for number in (min(line, len(lines)), max(1, min(line, len(lines)) - 1)):
        for character, name in _ODD_SPACES.items():
            if character.encode() in lines[number - 1]:
                return f"; line {number} has {name}, where YAML takes only plain spaces"
    return ""


@dataclass
class _Builder:
    stream: Iterator[Any]
    line: int = 1
    size: int = 0
    anchors: dict[str, Node] = field(default_factory=dict)
    slips: list[tuple[int, str]] = field(default_factory=list)
    latest: Any = None
    """The event that was read last."""

    def document(self) -> Node:
        self._next()
        if isinstance(self._next(), events.StreamEndEvent):
            raise Malformed(1, "the file is empty")
        root = self._node(self._next(), 0)
        self._next()
        if not isinstance(self._next(), events.StreamEndEvent):
            raise Malformed(self.line, "a second document starts here, and a catalogue is only one")
        return root

    def _next(self) -> Any:
        self.latest = next(self.stream)
        self.line = self.latest.start_mark.line + 1
        return self.latest

    def _node(self, event: Any, depth: int) -> Node:
        if isinstance(event, events.AliasEvent):
            if event.anchor not in self.anchors:
                raise Malformed(self.line, f"*{event.anchor} names nothing above it, or is a cycle")
            return self._copy(self.anchors[event.anchor], depth)
        if event.tag not in (None, "tag:yaml.org,2002:str"):
            raise Malformed(self.line, f"the tag {event.tag} is not supported")
        self._count(getattr(event, "value", None), depth)
        node = Node(self.line, None)
        if isinstance(event, events.MappingStartEvent):
            node.value = self._mapping(depth + 1)
        elif isinstance(event, events.SequenceStartEvent):
            node.value = self._sequence(depth + 1)
        else:
            node.value = _text(event) if event.style or event.tag else _scalar(event.value)
            node.typed = "" if isinstance(node.value, str) else event.value
        if event.anchor:
            self.anchors[event.anchor] = node
        return node

    def _sequence(self, depth: int) -> list[Node]:
        nodes: list[Node] = []
        before = self.latest
        while not isinstance(event := self._next(), events.SequenceEndEvent):
            # `[1,500]` is how JSON writes two numbers, but nobody means that by `[1,000]`.
            joined = f"{_unquoted(before)},{_unquoted(event)}"
            adjacent = event.start_mark.index == before.end_mark.index + 1
            if adjacent and re.fullmatch(r"-?[1-9][0-9]{0,2},0[0-9]{2}", joined):
                self._cut_number(before.value)
            nodes.append(self._node(event, depth))
            nodes[-1].label, before = len(nodes) - 1, self.latest
        return nodes

    def _mapping(self, depth: int) -> dict[str, Node]:
        own: dict[str, Node] = {}
        merges: dict[str, Node] = {}
        in_braces, before = self.latest.flow_style, ""
        while not isinstance(event := self._next(), events.MappingEndEvent):
            if not isinstance(event, events.ScalarEvent):
                raise Malformed(self.line, "a key must be plain text")
            key, line = _text(event), self.line
            node = self._node(self._next(), depth)
            node.label, node.line = key, line
            node.bare_key = bool(before and _unquoted(event)) and _lacks_colon(self.latest)
            if node.bare_key and before[-1].isdigit() and key[0].isdigit():
                self._cut_number(before)
                continue
            before = _unquoted(self.latest) if in_braces and node.value is not None else ""
            if event.style == '"' and node.value is None:
                node.typed = ""  # JSON quotes all of its text, so its null is never a name.
            seen = merges if _unquoted(event) == "<<" else own
            if key in seen:
                first = seen[key].line
                self.slips.append((line, f"duplicate key {key!r}: it is on line {first} too"))
            seen.setdefault(key, node)
        for merged in merges.values():
            for source in merged.value if isinstance(merged.value, list) else [merged]:
                if not isinstance(source.value, dict):
                    raise Malformed(merged.line, "<< takes a mapping, or a list of them")
                own.update({key: node for key, node in source.value.items() if key not in own})
        return own

    def _cut_number(self, start: str) -> None:
        advice = "write a number like 1000, 1_000 or 0.5, and quote text"
        self.slips.append((self.line, f"the comma after {start!r} ends the value: {advice}"))

    def _copy(self, node: Node, depth: int) -> Node:
        self._count(node.value, depth)
        value = node.value
        if isinstance(value, dict):
            self._count("".join(value), depth)
            value = {key: self._copy(inner, depth + 1) for key, inner in value.items()}
        elif isinstance(value, list):
            value = [self._copy(inner, depth + 1) for inner in value]
        return Node(node.line, value, node.label, node.typed, node.bare_key)

    def _count(self, value: object, depth: int) -> None:
        self.size += 1 + (len(value) // _CHARACTERS_PER_VALUE if isinstance(value, str) else 0)
        if self.size > MAX_VALUES:
            raise Malformed(self.line, f"more than {MAX_VALUES} values, with aliases expanded")
        if depth > MAX_NESTING:
            raise Malformed(self.line, f"nested more than {MAX_NESTING} levels deep")


def _scalar(text: str) -> str | float | None:
    if _INTEGER.fullmatch(text):
        return TOO_LARGE if len(text) > 40 or abs(int(text)) > MAX_BALANCE else int(text)
    return float(text) if _DECIMAL.fullmatch(text) else _WORDS.get(text.lower(), text)


def _unquoted(event: Any) -> str:
    return str(event.value) if isinstance(event, events.ScalarEvent) and not event.style else ""


def _lacks_colon(value: Any) -> bool:
    """The parser gives `{a}` and `{a: }` the same value, but marks the second at its colon."""
    mark = value.start_mark
    empty = isinstance(value, events.ScalarEvent) and mark.index == value.end_mark.index
    return empty and mark.buffer[mark.pointer - 1] != ":"


def _text(event: Any) -> str:
    # JSON escapes an emoji as two halves, which the parser leaves apart.
    return str(event.value).encode("utf-16", "surrogatepass").decode("utf-16")
