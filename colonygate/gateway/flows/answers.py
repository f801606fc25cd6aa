"""The first answer to an envelope, kept so that a repeat gets it and the agent runs once."""

import asyncio
import contextlib
import time
from dataclasses import replace
from typing import Any

import msgspec

from colonygate.gateway import ownership
from colonygate.gateway.agents.transport import NotRun
from colonygate.gateway.guarded import guarded
from colonygate.gateway.passage import Passage, Title
from colonygate.gateway.pipeline import Gate
from colonygate.masking.masked import Masked, authored
from colonygate.protocol import jsontext
from colonygate.protocol.receipt import Code, Refusal
from colonygate.protocol.replies import Reply
from colonygate.store.interface import Entry


class _Answer(msgspec.Struct, omit_defaults=True):
    """Stored as masked. `view` names what it was masked for, and `due` is when it must be there."""

    operation: str | None
    data_domain: str | None
    view: str
    due: float
    outcome: str = ""
    refusal: tuple[Code, str] | None = None


_decode = msgspec.json.Decoder(_Answer).decode


class Answers:
    def __init__(self, gate: Gate, passage: Passage, message_id: str) -> None:
        self._gate, self._passage = gate, passage
        allowed, regime = passage.allowed, passage.visit.regime
        claims = allowed.identity.claims
        owner = (allowed.target, claims.dimension, claims.subject, message_id)
        self._key = "envelope:" + jsontext.encode(owner).decode()
        self._ttl = regime.settings.retention.envelope_seconds
        view = f"{regime.snapshot.digest} {allowed.scope} {allowed.view.department}"
        due = time.time() + regime.limits.reply_seconds + regime.limits.connect_seconds
        self._answer = _Answer(allowed.operation, allowed.data_domain, view, due)

    async def claim(self) -> Masked | None:
        """None if this copy is the first. Otherwise the first one's answer, once it has one."""
        pause, trail = 0.01, self._passage.visit.trail
        while (held := (await self._gate.store.claim([self._entry()]))[0]) is not None:
            first = _decode(held)
            if first.refusal is not None:
                raise Refusal(*first.refusal)
            if first.outcome:
                return await self._show(first)
            if time.time() > first.due:
                reason = "an earlier copy of this message was sent, and its answer is lost"
                raise Refusal(Code.UPSTREAM_TIMEOUT, reason)
            await asyncio.sleep(pause)
            trail.waited += pause
            pause = min(pause * 2, 0.5)
        return None

    async def keep(self, outcome: dict[str, Any], status: int) -> None:
        if status == 429:
            await self._gate.store.delete(self._key)
            return
        self._answer.outcome = jsontext.encode(outcome).decode()
        await self._gate.store.put(self._entry())

    async def failed(self, refusal: Refusal) -> None:
        """A message may be tried again under its id only if the agent cannot have acted on it."""
        with contextlib.suppress(Refusal):
            if isinstance(refusal, NotRun):
                await self._gate.store.delete(self._key)
            else:
                self._answer.refusal = refusal.code, refusal.reason
                await self._gate.store.put(self._entry())

    async def _show(self, first: _Answer) -> Masked:
        passage, size = self._passage, len(first.outcome)
        regime = passage.visit.regime
        began = Title(None, None, first.operation, first.data_domain, "")
        passage = replace(
            passage, allowed=ownership.held_to(regime.policy, passage.allowed, [began])
        )
        raw = first.outcome.encode()
        outcome = await guarded(size, jsontext.decode, raw, regime.limits.nesting + 1)
        if first.view != self._answer.view:
            # Masking it once more can only hide more, and the policy may now ask for that.
            member = "result" if "result" in outcome else "agentError"
            reply = Reply(200, member != "result", outcome[member], size)
            outcome[member] = (await self._gate.mask(passage, reply)).value
        return authored(outcome)

    def _entry(self) -> Entry:
        return Entry(self._key, jsontext.encode(self._answer), self._ttl)
