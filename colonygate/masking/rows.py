"""Whether a row lies within a subject's scopes."""

from collections.abc import Collection
from decimal import Decimal
from typing import Any

from colonygate.masking.paths import segments
from colonygate.masking.plan import Scope, View
from colonygate.masking.stars import digits, is_exact

_MAX_SHAPES = 256
_Keys = list[tuple[str, tuple[str, ...]]]


class _Test:
    """Holds if the attribute names only `wanted` ids or, for participants, some wanted id."""

    def __init__(self, attribute: str, wanted: Collection[str], *, some: bool = False) -> None:
        self._names = segments(attribute)
        self._wanted = wanted
        self._some = some
        # Rows of one list mostly have the same keys, so each set of keys is searched once.
        self._shapes: dict[tuple[str, ...], _Keys] = {}

    def holds(self, row: dict[str, Any], shape: tuple[str, ...]) -> bool:
        keys = self._shapes.get(shape)
        if keys is None:
            keys = _keys_towards(row, self._names)
            if len(self._shapes) < _MAX_SHAPES:
                self._shapes[shape] = keys
        # A row that spells the attribute in two ways must pass by both.
        for key, rest in keys:
            value = row[key]
            if type(value) is str and not rest:
                if value not in self._wanted:
                    return False
                continue
            found = [name in self._wanted for name in _ids(value, rest)]
            if not (any(found) if self._some else found and all(found)):
                return False
        return bool(keys)


class RowJudge:
    def __init__(self, view: View, rules: Collection[int]) -> None:
        # A row must pass one test of every list.
        self._demands = [
            [test for scope in scopes for test in _tests(view, rule, scope)]
            for rule in rules
            for scopes in view.scopes
            if Scope.ALL not in scopes
        ]

    def keeps(self, row: dict[str, Any]) -> bool:
        shape = tuple(row)
        for tests in self._demands:
            for test in tests:
                if test.holds(row, shape):
                    break
            else:
                return False
        return True


def _tests(view: View, number: int, scope: Scope) -> list[_Test]:
    rule = view.plan.rows[number]
    tests = []
    if view.subject and rule.owner and scope in (Scope.SELF, Scope.PARTICIPATION):
        tests.append(_Test(rule.owner, (view.subject,)))
    if view.subject and rule.participants and scope is Scope.PARTICIPATION:
        tests.append(_Test(rule.participants, (view.subject,), some=True))
    if view.department and rule.dept and scope is Scope.DEPT:
        tests.append(_Test(rule.dept, (view.department,)))
    if rule.dept and scope is Scope.DEPT_AND_SUB:
        tests.append(_Test(rule.dept, view.departments))
    return tests


def _keys_towards(value: dict[str, Any], names: tuple[str, ...]) -> _Keys:
    """The keys that spell the start of the path, each with the rest of the path."""
    return [
        (key, names[len(start) :])
        for key in value
        if (start := segments(key)) and names[: len(start)] == start
    ]


def _ids(value: Any, names: tuple[str, ...]) -> list[str | None]:
    kind = type(value)
    if kind is list:
        return [name for item in value for name in _ids(item, names)]
    if names:
        keys = _keys_towards(value, names) if kind is dict else []
        return [name for key, rest in keys for name in _ids(value[key], rest)] or [None]
    if kind is str:
        return [value]
    # A double above 2^53 may be a neighbour's id, rounded.
    return [digits(value) if kind in (int, float, Decimal) and is_exact(value) else None]
