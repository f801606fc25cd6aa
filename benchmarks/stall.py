"""How long other callers wait while large replies are being masked, one after another."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from benchmarks import candidates
from benchmarks.load import MASKED, measure
from benchmarks.programs import require


def run() -> None:
    require("taskset", "wrk", "nginx")
    with candidates.stand_in_agent() as agent:
        large = {f"finance.large{size}": f"http://127.0.0.1:{agent}/{size}" for size in (1, 10)}
        with candidates.gateway(agent, large) as (url, _), ThreadPoolExecutor(1) as pool:
            quiet = measure(url, MASKED, 1, 3)
            print(f"alone: p50 {quiet.p50_ms:.2f} ms, p99 {quiet.p99_ms:.2f} ms")
            for size in (1, 10):
                heavy = url.replace("ledger", f"large{size}")
                background = pool.submit(measure, heavy, replace(MASKED, most=200), 1, 9)
                beside = measure(url, replace(MASKED, most=5000), 1, 5)
                print(
                    f"beside {background.result().per_second:.1f} replies of {size} MB a second: "
                    f"p50 {beside.p50_ms:.2f} ms, p99 {beside.p99_ms:.2f} ms"
                )
