"""A task or a context belongs to the dimension and subject that started it."""

import asyncio
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace

import msgspec

from colonygate.gateway.passage import Passage, Title, new_title
from colonygate.identity.claims import Identity
from colonygate.policy.decision import Allowed, Policy
from colonygate.protocol import dialects, jsontext
from colonygate.protocol.call import Call
from colonygate.protocol.receipt import Code, Refusal
from colonygate.protocol.replies import Sighting, not_understood
from colonygate.roster.replica import Replica
from colonygate.store.interface import Entry, Store

_decode = msgspec.json.Decoder(Title).decode


def task_key(agent: str, task_id: str) -> str:
    return f"task:{agent}:{task_id}"


def _context_key(agent: str, context_id: str) -> str:
    return f"context:{agent}:{context_id}"


def _aliases(passage: Passage, context_id: str) -> tuple[str, ...]:
    """Ids that share an address may be one agent, which would share its contexts among them."""
    replica = passage.replica
    return (f"context-at:{replica.entry.url} {context_id}",) if replica.shared else ()


def _group(agent: str, dimension: str | None, subject: str | None) -> str:
    return f"tasks:{agent}:{dimension}:{subject}"


def not_found(detail: str) -> Refusal:
    """One answer for an unknown id and for somebody else's."""
    return Refusal(Code.TASK_NOT_FOUND, "no such task or context", detail=detail)


class Owners:
    def __init__(self, store: Store) -> None:
        self._store = store

    async def titles(self, identity: Identity, agent: str, call: Call) -> dict[str, Title]:
        """The caller's titles to what the call names, its own task first. A context may be new."""
        tasks = dict.fromkeys(
            task_key(agent, name) for name in (call.task_id, *call.references) if name
        )
        keys = list(tasks)
        if call.context_id and call.method is not dialects.LIST:
            keys.insert(1 if call.task_id else 0, _context_key(agent, call.context_id))
        if not keys:
            return {}
        titles = {}
        found = await asyncio.gather(*map(self._store.get, keys))
        for key, stored in zip(keys, found, strict=True):
            if stored is None:
                if key in tasks:
                    raise not_found("no task has that id")
            elif (title := _decode(stored)).held_by(identity):
                titles[key] = title
            else:
                raise not_found("the id belongs to another owner")
        return titles

    async def before_send(self, passage: Passage, call: Call) -> None:
        """Records what a message is about to add to a task or a context."""
        allowed = passage.allowed
        if call.task_id:
            key, use = (
                task_key(allowed.target, call.task_id),
                (allowed.operation, allowed.data_domain),
            )
            if use not in passage.titles[key].uses:
                await self._rewrite(passage, key, lambda old: {"later": (*old.later, use)})
        if not call.context_id:
            return
        key = _context_key(allowed.target, call.context_id)
        # Until an agent has answered, a context that the caller made up is tied to no replica.
        title = msgspec.structs.replace(_title(passage), replica="")
        for name in (*_aliases(passage, call.context_id), key):
            if name not in passage.titles:
                (held,) = await self._store.claim([self._entry(passage, name, title)])
                passage.titles[name] = title if held is None else _decode(held)
                if not passage.titles[name].held_by(allowed.identity):
                    raise not_found("the context belongs to another owner")
                if held is None:
                    continue
            # A context lasts for as long as it is used.
            await self._rewrite(passage, name, lambda old: {})
        for name in _aliases(passage, call.context_id):
            del passage.titles[name]

    async def record(self, passage: Passage, seen: Sighting) -> None:
        """Returns once the ids that a reply shows are the caller's, so that it may see them."""
        agent, titles = passage.allowed.target, passage.titles
        task = task_key(agent, seen.task_id) if seen.task_id else ""
        context = _context_key(agent, seen.context_id) if seen.context_id else ""
        fresh = {}
        if task and task not in titles:
            fresh[task] = _title(passage, seen)
        recorded_with_task = task in titles and titles[task].context == seen.context_id
        if context and context not in titles and not recorded_with_task:
            fresh[context] = _title(passage)
        if fresh:
            entries = [self._entry(passage, key, title) for key, title in fresh.items()]
            if context in fresh:
                aliases = _aliases(passage, seen.context_id or "")
                entries += (self._entry(passage, name, fresh[context]) for name in aliases)
            held = await self._store.claim(entries)
            for (key, title), stored in zip(fresh.items(), held, strict=False):
                if stored is None or (title := _decode(stored)).held_by(passage.allowed.identity):
                    titles[key] = title
                elif key == task:
                    raise not_understood("it names a task that belongs to another owner")
        if task and seen.state and seen.state != titles[task].state:
            changes = {"state": seen.state, "timestamp": seen.timestamp or titles[task].timestamp}
            await self._rewrite(passage, task, lambda old: changes)
        if context in titles and not titles[context].replica:
            await self._rewrite(
                passage, context, lambda old: {"replica": passage.replica.entry.url}
            )

    async def claim_notified(self, agent: str, task_id: str, title: Title, ttl: float) -> None:
        """A notification can show a task and its context before the send's own reply does."""
        group = _group(agent, title.dimension, title.subject)
        entries = [Entry(task_key(agent, task_id), jsontext.encode(title), ttl, group)]
        if title.context:
            bare = msgspec.structs.replace(title, context=None, state=None, timestamp=None)
            entries.append(Entry(_context_key(agent, title.context), jsontext.encode(bare), ttl))
        await self._store.claim(entries)

    async def title(self, agent: str, task_id: str) -> Title | None:
        stored = await self._store.get(task_key(agent, task_id))
        return None if stored is None else _decode(stored)

    async def tasks_of(self, identity: Identity, agent: str) -> dict[str, Title]:
        claims, prefix = identity.claims, task_key(agent, "")
        members = await self._store.members(_group(agent, claims.dimension, claims.subject))
        return {key.removeprefix(prefix): _decode(stored) for key, stored in members.items()}

    async def unlist(self, passage: Passage, key: str) -> None:
        """The agent has forgotten the task. Its id stays taken."""
        entry = self._entry(passage, key, passage.titles[key])
        await self._store.put(entry._replace(group=None))

    async def _rewrite(
        self, passage: Passage, key: str, changes: Callable[[Title], Mapping[str, object]]
    ) -> None:
        """Renews the title too. What another call has written to it meanwhile is kept."""
        old, stored = passage.titles[key], jsontext.encode(passage.titles[key])
        while True:
            passage.titles[key] = new = msgspec.structs.replace(old, **changes(old))
            if await self._store.swap(stored, self._entry(passage, key, new)):
                return
            stored = await self._store.get(key) or b""
            if not stored or not (old := _decode(stored)).held_by(passage.allowed.identity):
                raise not_found("the title has expired")

    def _entry(self, passage: Passage, key: str, title: Title) -> Entry:
        group = None
        if key.startswith("task:"):
            group = _group(passage.allowed.target, title.dimension, title.subject)
        ttl = passage.visit.regime.settings.retention.task_seconds
        return Entry(key, jsontext.encode(title), ttl, group)


def _title(passage: Passage, seen: Sighting | None = None) -> Title:
    allowed, url = passage.allowed, passage.replica.entry.url
    return new_title(allowed.identity.claims, allowed.data_domain, url, passage.sole, seen)


def held_to(policy: Policy, allowed: Allowed, titles: Iterable[Title]) -> Allowed:
    """An owner must still be allowed each use of each task, and sees no more than those show."""
    identity = allowed.identity
    for operation, data_domain in {use for title in titles for use in title.uses}:
        if (operation, data_domain) != (allowed.operation, allowed.data_domain):
            claims = replace(identity.claims, operation=operation, data_domain=data_domain)
            original = policy.decide(replace(identity, claims=claims), allowed.target, True)
            allowed = allowed._replace(view=allowed.view.narrowed_by(original.view))
    return allowed


def pinned(title: Title, replicas: Sequence[Replica]) -> Replica | None:
    for replica in replicas:
        if replica.entry.url == title.replica:
            return replica
    # An agent with one address has moved. Among several, another's task could have the same id.
    return replicas[0] if title.sole and len(replicas) == 1 else None
