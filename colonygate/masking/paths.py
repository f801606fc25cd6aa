"""A plan's paths as one automaton over keys, so that a key costs one look-up.

A `Place` is all that the rules can tell about where a value lies. Places and the edges between
them are made when first needed, and shared by every call under the plan.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

_ANY = "*"
_SEPARATORS = re.compile(r"[.\[\]]+")
# A key in quotes, as JSON or a language's own print-out has it, escaped or not.
_CODE_POINT = re.compile(r"\\{1,8}+u([0-9a-fA-F]{4})")
_QUOTED_KEY = re.compile(r"""["']([^"'\\\n]{1,128}+)\\{0,8}+["'][ \t]{0,8}+(?::|=>)""")
_MAX_EDGES = 1024
_MAX_KEY = 128
_MISSES_TO_FORGET = 1 << 16


def fold(key: str) -> str:
    return key.casefold().replace("_", "").replace("-", "")


def segments(path: str) -> tuple[str, ...]:
    return tuple(filter(None, _SEPARATORS.split(fold(path))))


class Rule(NamedTuple):
    """Removes, unless it has a `keep` or is the row rule numbered `row`."""

    path: str
    keep: int | None = None
    row: int | None = None


class Facts(NamedTuple):
    # Each rule that is matched in part, with the number of its segments matched.
    partial: frozenset[tuple[int, int]] = frozenset()
    removed_by: str | None = None
    mask: tuple[int, str] | None = None
    rows: frozenset[int] = frozenset()
    # A key with dots went through rows, so the value is a piece of a row that cannot be judged.
    torn: bool = False


class Place:
    __slots__ = (
        *("acts", "edges", "facts", "keep", "masked_by", "misses", "named", "no_object"),
        *("removed_by", "rows", "torn"),
    )

    def __init__(self, facts: Facts, no_object: "Place | None") -> None:
        self.facts = facts
        self.removed_by = facts.removed_by
        self.keep, self.masked_by = facts.mask or (0, "")
        self.rows = facts.rows
        self.torn = facts.torn
        # Stands in for this place when a final `.*` meets a value that is no object.
        self.no_object = no_object
        self.acts = bool(no_object or any(facts[1:]))
        self.edges: dict[str, Place] = {}
        self.named: dict[str, Place] = {}
        self.misses = 0

    def has_room_for(self, key: str) -> bool:
        """Keys may be ids, without end. Forgetting now and then lets the common ones back in."""
        self.misses += 1
        if self.misses % _MISSES_TO_FORGET == 0:
            self.edges.clear()
        return len(self.edges) < _MAX_EDGES and len(key) <= _MAX_KEY


class Paths:
    def __init__(self, rules: Sequence[Rule]) -> None:
        self._rules = rules
        self._names = [segments(rule.path)[1:] or segments(rule.path) for rule in rules]
        self._vocabulary = {name for names in self._names for name in names}
        last = [next((n for n in reversed(names) if n != _ANY), _ANY) for names in self._names]
        self._last_names = set(last)
        self._last_field_names = {
            name for name, rule in zip(last, rules, strict=True) if rule.row is None
        }
        self._starts = frozenset((rule, 0) for rule, names in enumerate(self._names) if names)
        self._places: dict[Facts, Place] = {}
        self.root = self._place(Facts())

    def step(self, place: Place, key: str) -> Place:
        if "." not in key and "[" not in key and "]" not in key:
            return self._follow(place, fold(key))
        for position, name in enumerate(segments(key) or ("",)):
            before = place.facts
            place = self._follow(place, name)
            if position:
                # In `employee.0.salary` the number may be a place in a list, and lists are entered.
                partial = place.facts.partial | (before.partial if name.isdigit() else frozenset())
                torn = before.torn or bool(before.rows)
                place = self._place(place.facts._replace(partial=partial, torn=torn))
        return place

    def named_in(self, text: str, *, rows: bool) -> bool:
        """Whether text that could not be read as JSON has a key that some rule ends in."""
        if "'" not in text and '"' not in text:
            return False
        if "\\u" in text:
            text += "\n" + _CODE_POINT.sub(lambda escape: chr(int(escape[1], 16)), text)
        names = self._last_names if rows else self._last_field_names
        return any(
            not names.isdisjoint((_ANY, *segments(key))) for key in _QUOTED_KEY.findall(text)
        )

    def _follow(self, place: Place, name: str) -> Place:
        if name not in self._vocabulary:
            name = ""
        below = place.named.get(name)
        if below is None:
            matched = {
                (rule, done + 1)
                for rule, done in place.facts.partial | self._starts
                if self._names[rule][done] in (name, _ANY)
            }
            whole = {(rule, done) for rule, done in matched if done == len(self._names[rule])}
            facts = Facts(frozenset(matched - whole), place.removed_by, place.facts.mask)
            below = place.named[name] = self._place(self._applied(facts, whole))
        return below

    def _applied(self, facts: Facts, matches: set[tuple[int, int]]) -> Facts:
        for number, _ in sorted(matches):
            path, keep, row = self._rules[number]
            if row is not None:
                facts = facts._replace(rows=facts.rows | {row})
            elif keep is None:
                facts = facts._replace(removed_by=facts.removed_by or path)
            else:
                facts = facts._replace(mask=min((keep, path), facts.mask or (keep, path)))
        return facts

    def _place(self, facts: Facts) -> Place:
        place = self._places.get(facts)
        if place is None:
            starred = {
                (rule, done)
                for rule, done in facts.partial | self._starts
                if self._names[rule][done:] == (_ANY,)
            }
            no_object = None
            if starred:
                rest = facts._replace(partial=facts.partial - starred)
                no_object = Place(self._applied(rest, starred), None)
            place = self._places[facts] = Place(facts, no_object)
        return place
