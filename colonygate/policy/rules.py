"""A policy as it was written. `at` is always a rule's `file:line`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from colonygate.masking.plan import FieldRule, Plan, RowRule, Scope, TextPattern

OperationClass = Literal["READ", "WRITE", "CONTROL"]


@dataclass(frozen=True, slots=True)
class Baseline:
    at: str = field(compare=False)
    data_domains: tuple[str, ...]
    operations: tuple[str, ...]
    scope: Scope


@dataclass(frozen=True, slots=True)
class Narrowing:
    """One entry of `agents`. None narrows nothing, and an empty list leaves nothing."""

    at: str = field(compare=False)
    callable_by: tuple[str, ...] | None = None
    operations: tuple[str, ...] | None = None
    skills: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Grant:
    """`to` is `subject:<id>` or `role:<id>`. With no data domains it covers them all."""

    at: str = field(compare=False)
    to: str
    operations: tuple[str, ...]
    data_domains: tuple[str, ...] = ()
    scope: Scope = Scope.ALL


@dataclass(frozen=True, slots=True)
class FieldPolicy:
    at: str
    path: str
    allow: tuple[str, ...] = ()
    deny: tuple[str, ...] = ()
    mask_keep: int = 0

    def rule_for(self, dimension: str | None) -> FieldRule | None:
        """None if the dimension sees the field as it is."""
        if dimension in self.deny or dimension not in self.allow:
            return FieldRule(self.path, None)
        return FieldRule(self.path, self.mask_keep) if self.mask_keep else None


class RowPolicy(NamedTuple):
    at: str
    rule: RowRule


class PatternPolicy(NamedTuple):
    at: str
    rule: TextPattern


class Residency(NamedTuple):
    required: tuple[str, ...] = ()
    excluded: tuple[str, ...] = ()
    rules: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Domain:
    """`grants` is None if the domain asks for none. If it is empty, nobody has one."""

    at: str
    id: str
    namespace: str
    data_domains: tuple[str, ...]
    operations: Mapping[str, OperationClass]
    baseline: Mapping[str, Baseline]
    agents: Mapping[str, Narrowing] = field(default_factory=dict)
    grants: tuple[Grant, ...] | None = None
    grants_at: str = ""
    fields: tuple[FieldPolicy, ...] = ()
    rows: tuple[RowPolicy, ...] = ()
    patterns: tuple[PatternPolicy, ...] = ()
    text: Literal["withhold", "scrub", "pass"] = "withhold"
    files: Literal["withhold", "pass"] = "withhold"
    residency: Residency = field(default_factory=Residency)

    def field_rules(self, dimension: str | None) -> tuple[FieldRule, ...]:
        return tuple(rule for policy in self.fields if (rule := policy.rule_for(dimension)))

    def plan(self, fields: tuple[FieldRule, ...]) -> Plan:
        rows, patterns = [each.rule for each in self.rows], [each.rule for each in self.patterns]
        return Plan(fields, rows, patterns, self.text, self.files)


class Subject(NamedTuple):
    department: str | None = None
    roles: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Organization:
    """subjects.yaml. `parents` has no cycle."""

    parents: Mapping[str, str | None] = field(default_factory=dict)
    subjects: Mapping[str, Subject] = field(default_factory=dict)

    def subtrees(self) -> dict[str, frozenset[str]]:
        """Each department with itself and all below it."""
        below: dict[str, set[str]] = {}
        for department in self.parents:
            above: str | None = department
            while above is not None:
                below.setdefault(above, set()).add(department)
                above = self.parents.get(above)
        return {name: frozenset({name, *members}) for name, members in below.items()}
