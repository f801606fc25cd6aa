"""Masking a reply, bytes in to bytes out, against a bare decode and encode of it."""

import gc
import timeit
from collections.abc import Callable
from functools import partial

import msgspec

from benchmarks.candidates import SAMPLE
from benchmarks.programs import Failed
from benchmarks.replies import is_masked, reply
from colonygate.config.load import load
from colonygate.identity.claims import Claims, Identity
from colonygate.masking.reply import ReplyMasker
from colonygate.protocol import jsontext
from colonygate.protocol.dialects import RPC
from colonygate.protocol.replies import read_reply


def run() -> None:
    identity = Identity(Claims("decision", None, "u-1001", "query"), None, None)
    view = load(SAMPLE, secrets=False).policy.decide(identity, "finance.ledger", True).view

    def masked(body: bytes) -> bytes:
        masker = ReplyMasker(view, max_depth=64, max_held=2**24)
        return jsontext.encode(masker.result(read_reply(RPC, 200, body, 64).value).value)

    def bare(body: bytes) -> bytes:
        return msgspec.json.encode(msgspec.json.decode(body))

    bodies = [reply(size * 10**6, "t").encode() for size in (1, 10)]
    if not all(is_masked(masked(body)) for body in bodies):
        raise Failed("the reply was not masked")
    works = [partial(work, body) for work in (bare, masked) for body in bodies]
    rounds = [[_milliseconds(work) for work in works] for _ in range(15)]
    plain, plain_ten, one, ten = map(min, zip(*rounds, strict=True))
    print(f"1 MB: {one:.1f} ms, {one / plain:.2f} times a bare decode and encode ({plain:.1f} ms)")
    print(f"10 MB: {ten:.1f} ms, {ten / one:.1f} times 1 MB (bare: {plain_ten / plain:.1f} times)")


def _milliseconds(work: Callable[[], bytes]) -> float:
    gc.collect()
    return timeit.timeit(work, number=1) * 1000
