"""The rules, read straight off the files as plain dicts. Imports nothing from the product."""

from typing import NamedTuple


class Call(NamedTuple):
    to: str
    domain: str | None = None
    caller: str | None = None
    subject: str | None = None
    operation: str | None = None
    data_domain: str | None = None
    may_claim: frozenset | None = None
    department: str | None = None
    roles: frozenset | None = None


class Verdict(NamedTuple):
    """`scopes` are the baseline's, then those of the grants that count."""

    code: str
    data_domain: str | None = None
    scopes: tuple = ()
    department: str | None = None


def domain_of(files, target):
    for name, domain in files.items():
        if name.endswith("domain.yaml") and target.startswith(domain["namespace"] + "."):
            return domain
    return None


def dimension_of(call):
    return f"pd:{call.caller}" if call.caller else f"rt:{call.domain}"


def decide(files, call):
    if not call.subject:
        return Verdict("SUBJECT_MISSING")
    sent = [f"{kind}:{name}" for kind, name in (("rt", call.domain), ("pd", call.caller)) if name]
    if not sent or (call.may_claim is not None and not set(sent) <= call.may_claim):
        return Verdict("DOMAIN_FORBIDDEN")
    if not call.operation:
        return Verdict("OPERATION_DENIED")

    dimension, domain = dimension_of(call), domain_of(files, call.to)
    if call.to not in [agent["id"] for agent in files["roster.yaml"]["agents"]]:
        return Verdict("DOMAIN_FORBIDDEN")
    agent = domain["agents"].get(call.to.split(".")[1], {})
    if dimension not in domain["baseline"] or dimension not in agent.get("callableBy", [dimension]):
        return Verdict("DOMAIN_FORBIDDEN")
    baseline = domain["baseline"][dimension]
    if any(
        call.operation not in rule.get("operations", [call.operation]) for rule in (baseline, agent)
    ):
        return Verdict("OPERATION_DENIED")

    kind, data_domain = domain["operations"][call.operation], call.data_domain
    if not data_domain and kind != "CONTROL":
        data_domain = domain["domain"]
    if data_domain and data_domain not in baseline["dataDomains"]:
        return Verdict("DOMAIN_FORBIDDEN")

    known = files["subjects.yaml"]["subjects"].get(call.subject, {})
    roles = known.get("roles", []) if call.roles is None else call.roles
    department = known.get("dept") if call.department is None else call.department
    granted = ["ALL"]
    if "grants" in domain:
        granted = [
            grant.get("scope", "ALL")
            for grant in domain["grants"]
            if grant["to"] in [f"subject:{call.subject}", *(f"role:{role}" for role in roles)]
            and call.operation in grant["operations"]
            and (not data_domain or data_domain in grant.get("dataDomains", [data_domain]))
        ]
        if not granted:
            return Verdict("OPERATION_DENIED")

    def applies(scope):
        if scope in ("DEPT", "DEPT_AND_SUB"):
            return bool(department)
        return scope != "AGGREGATE_ONLY" or kind == "READ"

    granted = [scope for scope in granted if applies(scope)]
    if not granted or not applies(baseline["scope"]):
        return Verdict("DATA_SCOPE_DENIED")
    return Verdict("ALLOW", data_domain, (baseline["scope"], *granted), department)


def keeps(files, call, verdict, policy, row):
    """Whether one rowPolicies entry lets an allowed call see `row`."""
    owner, dept = row.get(policy.get("owner")), row.get(policy.get("dept"))
    above, parents = [dept], files["subjects.yaml"]["departments"]
    while parents.get(above[-1]):
        above.append(parents[above[-1]])
    passes = {
        "ALL": True,
        "DEPT": dept is not None and dept == verdict.department,
        "DEPT_AND_SUB": dept is not None and verdict.department in above,
        "SELF": owner == call.subject,
        "PARTICIPATION": call.subject in [owner, *row.get(policy.get("participants"), [])],
        "AGGREGATE_ONLY": False,
    }
    return passes[verdict.scopes[0]] and any(passes[scope] for scope in verdict.scopes[1:])


def shown(domain, dimension, keys, length):
    """How many characters are seen of a value that lies at `keys`."""
    seen = length
    for policy in domain["fieldPolicies"]:
        path = "." + policy["field"].removesuffix(".*").partition(".")[2] + "."
        if path in "." + ".".join(keys) + ".":
            if dimension in policy.get("deny", []) or dimension not in policy["allow"]:
                return 0
            seen = min(seen, policy.get("maskKeep") or length)
    return seen
