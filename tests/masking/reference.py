"""The rules for data, written as plainly as they can be: every rule against every whole path."""

import json
from decimal import Decimal

GONE = object()


def mask(value, view):
    seen = _value(value, [], view, judge=True)
    return None if seen is GONE else seen


def _names(key):
    return key.lower().replace("_", "").replace("-", "").split(".")


def _ends_at(rule, path, value):
    names = _names(rule.path)[1:]
    if names[-1] != "*":
        return path[-len(names) :] == names
    stem = names[:-1]
    return path[:-1][-len(stem) :] == stem or (
        path[-len(stem) :] == stem and not isinstance(value, dict)
    )


def _covering(rules, trail):
    return [r for r in rules if any(_ends_at(r, path, value) for path, value in trail)]


def _value(value, trail, view, judge):
    """`trail` has the path to each value on the way here, with that value."""
    fields = _covering(view.plan.fields, trail)
    if any(rule.keep is None for rule in fields):
        return GONE
    rows = _covering(view.plan.rows, trail[-1:]) if judge and _restricted(view) else []
    if rows and isinstance(value, list | dict | str):
        value = _kept(value, rows, view)
        if value is GONE:
            return GONE
    if isinstance(value, dict):
        members = {key: _member(key, member, trail, view) for key, member in value.items()}
        return {key: member for key, member in members.items() if member is not GONE}
    if isinstance(value, list):
        return [_value(item, trail, view, judge=False) for item in value]
    if (inner := _json_in(value)) is not None:
        return json.dumps(_value(inner, trail, view, judge=False))
    return _starred(value, min(rule.keep for rule in fields)) if fields else value


def _member(key, value, trail, view):
    path = trail[-1][0] if trail else []
    *outer, last = _names(key)
    for name in outer:
        path = [*path, name]
        trail = [*trail, (path, {})]
        if _restricted(view) and _covering(view.plan.rows, trail[-1:]):
            return GONE
    return _value(value, [*trail, ([*path, last], value)], view, judge=True)


def _json_in(value):
    if isinstance(value, str) and value[:1] in ("{", "["):
        return json.loads(value)
    return None


def _starred(value, keep):
    if value is None or isinstance(value, bool):
        return None
    if isinstance(value, float | Decimal) and value == int(value):
        keep = keep if abs(value) <= 2**53 else 0
        value = int(value)
    text = str(value)
    shown = text[len(text) - keep :] if len(text) > keep else ""
    return shown.rjust(len(text), "*")


def _restricted(view):
    return any("ALL" not in scopes for scopes in view.scopes)


def _kept(value, rules, view):
    if (inner := _json_in(value)) is not None:
        kept = _kept(inner, rules, view)
        return GONE if kept is GONE else json.dumps(kept)
    if isinstance(value, list):
        rows = [_kept(row, rules, view) for row in value]
        return [row for row in rows if row is not GONE and row != []]
    passes = isinstance(value, dict) and all(
        any(_in_scope(value, rule, scope, view) for scope in scopes)
        for rule in rules
        for scopes in view.scopes
    )
    return value if passes else GONE


def _in_scope(row, rule, scope, view):
    def names(attribute, wanted, how=all):
        spellings = [_leaves(v) for key, v in row.items() if _names(key) == _names(attribute)]
        return spellings and all(ids and how(i in wanted for i in ids) for ids in spellings)

    return {
        "ALL": True,
        "DEPT": names(rule.dept, [view.department]),
        "DEPT_AND_SUB": names(rule.dept, list(view.departments)),
        "SELF": names(rule.owner, [view.subject]),
        "PARTICIPATION": names(rule.owner, [view.subject])
        or names(rule.participants, [view.subject], any),
        "AGGREGATE_ONLY": False,
    }[scope]


def _leaves(value):
    return [leaf for v in value for leaf in _leaves(v)] if isinstance(value, list) else [value]
