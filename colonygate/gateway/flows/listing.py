"""ListTasks, answered from the caller's own titles.

The agent's list is never asked for: its pages, total and tokens tell of everybody's tasks. Each
task on the page is fetched with GetTask, and so passes the gate like any other poll.
"""

import asyncio
import contextlib
import heapq
from collections.abc import Sequence
from time import perf_counter
from typing import Any

from colonygate.gateway import ownership
from colonygate.gateway.agents.placement import place
from colonygate.gateway.passage import Passage, Title, Visit
from colonygate.gateway.pipeline import Gate
from colonygate.masking.masked import Masked, authored
from colonygate.protocol import dialects, jsontext
from colonygate.protocol.call import Call, compose
from colonygate.protocol.pages import Page, Position, nanoseconds, page_token, read_page
from colonygate.protocol.receipt import Code, Refusal
from colonygate.protocol.replies import FINAL_STATES, Reply, not_understood

_AT_ONCE = 8
# An unfinished task may have moved on unseen. The newest this many are asked after for each list.
_REFRESHED = 100


class _Task:
    def __init__(self, passage: Passage, task_id: str) -> None:
        self.passage, self.id = passage, task_id
        self.key = ownership.task_key(passage.allowed.target, task_id)
        self.forgotten = False

    @property
    def title(self) -> Title:
        return self.passage.titles[self.key]

    def position(self) -> Position:
        return nanoseconds(self.title.timestamp) or 0, self.passage.allowed.target, self.id

    def matches(self, page: Page) -> bool:
        return (
            not self.forgotten
            and page.state in (None, self.title.state)
            and (page.since is None or self.position()[0] >= page.since)
        )


async def list_tasks(gate: Gate, visit: Visit, agents: Sequence[str], call: Call) -> Masked:
    tasks = [task for agent in agents for task in await _own_tasks(gate, visit, agent, call)]
    page, waited, began = read_page(call), visit.trail.waited, perf_counter()
    unfinished = [task for task in tasks if task.title.state not in FINAL_STATES]
    unfinished = heapq.nlargest(_REFRESHED, unfinished, key=_Task.position)
    for start in range(0, len(unfinished), _AT_ONCE):
        with contextlib.suppress(Refusal):
            await _fetch_all(gate, unfinished[start : start + _AT_ONCE], call, 0)
    tasks = sorted((task for task in tasks if task.matches(page)), key=_Task.position, reverse=True)
    rest = [(task.position(), task) for task in tasks]
    rest = [pair for pair in rest if page.after is None or pair[0] < page.after]

    shown: list[Any] = []
    taken, room = 0, visit.regime.limits.reply_bytes
    while taken < len(rest) and len(shown) < page.size:
        batch = [task for _, task in rest[taken : taken + min(_AT_ONCE, page.size - len(shown))]]
        taken += len(batch)
        for task, reply in await _fetch_all(gate, batch, call, page.history_length):
            if not page.artifacts and reply.value.pop("artifacts", None):
                reply = reply._replace(size=len(jsontext.encode(reply.value)))
            if (room := room - reply.size) < 0:
                raise not_understood("the page is over the size limit; ask for a smaller one")
            shown.append((await gate.mask(task.passage, reply)).value)
    visit.trail.waited = waited + perf_counter() - began
    return authored(
        {
            "tasks": shown,
            "nextPageToken": page_token(rest[taken - 1][0]) if taken < len(rest) else "",
            "pageSize": page.size,
            "totalSize": sum(not task.forgotten for task in tasks),
        }
    )


async def _own_tasks(gate: Gate, visit: Visit, agent: str, call: Call) -> list[_Task]:
    """Those that a GetTask would be let through for."""
    allowed, replicas = await gate.decide(visit, agent)
    lawful = await place(gate.directory, visit, replicas, call.routing)
    tasks = []
    for task_id, title in (await gate.owners.tasks_of(visit.identity, agent)).items():
        replica = ownership.pinned(title, replicas)
        if replica is None or replica not in lawful or call.context_id not in (None, title.context):
            continue
        try:
            narrowed = ownership.held_to(visit.regime.policy, allowed, [title])
        except Refusal:
            continue
        titles = {ownership.task_key(agent, task_id): title}
        tasks.append(_Task(Passage(visit, narrowed, replica, titles, title.sole), task_id))
    return tasks


async def _fetch_all(
    gate: Gate, tasks: Sequence[_Task], call: Call, history_length: int | None
) -> list[tuple[_Task, Reply]]:
    fetches = (_fetch(gate, task, call, history_length) for task in tasks)
    replies, found = await asyncio.gather(*fetches, return_exceptions=True), []
    for task, reply in zip(tasks, replies, strict=True):
        if isinstance(reply, BaseException):
            raise reply
        if not task.forgotten:
            found.append((task, reply))
    return found


async def _fetch(gate: Gate, task: _Task, call: Call, history_length: int | None) -> Reply:
    params: dict[str, Any] = {"id": task.id}
    if history_length is not None:
        params["historyLength"] = history_length
    get = compose(dialects.GET, call.dialect, params)
    passage, response = await gate.open([task.passage], get)
    reply = await gate.read(passage, get, response)
    if reply.says_task_not_found(call.dialect):
        task.forgotten = True
        await gate.owners.unlist(passage, task.key)
    elif reply.failed:
        raise Refusal(Code.UPSTREAM_UNAVAILABLE, "the agent would not give one of the tasks")
    else:
        await gate.note(passage, reply)
    return reply
