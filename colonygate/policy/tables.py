"""A domain's rules, arranged at load so that each check is a look-up.

A set of scopes is a bit mask, so that joining the scopes of several grants is one `|`.
"""

from functools import cache, lru_cache
from sys import intern
from typing import NamedTuple

from colonygate.masking.plan import Plan, Scope
from colonygate.policy.rules import Domain

BIT = {scope: 1 << place for place, scope in enumerate(Scope)}
NEEDS_DEPARTMENT = BIT[Scope.DEPT] | BIT[Scope.DEPT_AND_SUB]
NEEDS_READ = BIT[Scope.AGGREGATE_ONLY]
EVERY_ROW = BIT[Scope.ALL]

# The text of x-ooder-scope, and the same as a view holds it.
Reach = tuple[str, tuple[frozenset[Scope], ...]]
# By subject or by role: for each scope's bit, the first grant that gives it.
Holders = dict[str, dict[int, str]]


class Entry(NamedTuple):
    """A baseline. `reaches` is indexed by the scopes of the grants that match."""

    rules: tuple[str, ...]
    operations: frozenset[str]
    data_domains: frozenset[str]
    scope: Scope
    bit: int
    reaches: tuple[Reach, ...]
    plan: Plan


class Agent(NamedTuple):
    rules: tuple[str, ...]
    callable_by: frozenset[str] | None
    operations: frozenset[str] | None


class Tables:
    __slots__ = ("agents", "classes", "domain", "entries", "grants", "id", "strictest")

    def __init__(self, domain: Domain) -> None:
        self.domain = domain
        self.id = intern(domain.id)
        self.classes = {intern(name): intern(kind) for name, kind in domain.operations.items()}
        plan = cache(domain.plan)
        self.strictest = plan(domain.field_rules(None))
        self.entries = {
            intern(dimension): Entry(
                (baseline.at,),
                _shared(baseline.operations),
                _shared(baseline.data_domains),
                baseline.scope,
                BIT[baseline.scope],
                _reaches(baseline.scope),
                plan(domain.field_rules(dimension)),
            )
            for dimension, baseline in domain.baseline.items()
        }
        self.agents = {
            intern(name): Agent((agent.at,), _set(agent.callable_by), _set(agent.operations))
            for name, agent in domain.agents.items()
        }
        self.grants = None if domain.grants is None else _grants(domain)


def _set(names: tuple[str, ...] | None) -> frozenset[str] | None:
    return None if names is None else _shared(names)


@lru_cache(maxsize=4096)
def _shared(names: tuple[str, ...]) -> frozenset[str]:
    """Domains repeat the same few names, and one copy of them stays in the processor's cache."""
    return frozenset(map(intern, names))


def _grants(domain: Domain) -> dict[tuple[str, str | None], tuple[Holders, Holders]]:
    """By operation and data domain: the subjects, then the roles."""
    index: dict[tuple[str, str | None], tuple[Holders, Holders]] = {}
    for grant in domain.grants or ():
        kind, _, holder = grant.to.partition(":")
        for operation in grant.operations:
            # A CONTROL call with no data domain leaves a grant none to cover.
            none = (None,) if domain.operations[operation] == "CONTROL" else ()
            for data_domain in (*(grant.data_domains or domain.data_domains), *none):
                holders = index.setdefault((operation, data_domain), ({}, {}))[kind == "role"]
                holders.setdefault(holder, {}).setdefault(BIT[grant.scope], grant.at)
    return index


@cache
def _reaches(baseline: Scope) -> tuple[Reach, ...]:
    reaches = []
    for mask in range(1 << len(Scope)):
        granted = [scope for scope in Scope if BIT[scope] & mask]
        if not granted or Scope.ALL in granted or baseline in granted:
            groups = [[baseline]]
        else:
            groups = [granted] if baseline is Scope.ALL else [[baseline], granted]
        text = "&".join("|".join(group) for group in groups)
        reaches.append((text, tuple(frozenset(group) for group in groups)))
    return tuple(reaches)
