"""The compiled decision against the naive evaluator: the code, and the rows and fields shown."""

from collections import Counter
from random import Random

from benchmarks.programs import Failed
from tests.policy import generator
from tests.policy.test_properties import expected, outcome

POLICIES, CALLS = 2000, 500


def run() -> None:
    codes: Counter[str] = Counter()
    for seed in range(POLICIES):
        rng = Random(seed)
        files, reply = generator.policy(rng), generator.reply(rng)
        snapshot = generator.snapshot(files)
        for _ in range(CALLS):
            call = generator.call(rng)
            ours, naive = outcome(snapshot, call, reply), expected(files, call, reply)
            if ours != naive:
                raise Failed(f"policy {seed}, {call}: compiled {ours}, naive {naive}")
            codes[ours[0]] += 1
    print(f"{codes.total():,} cases on {POLICIES:,} policies agree")
    for code, count in codes.most_common():
        print(f"{code}: {count:,}")
