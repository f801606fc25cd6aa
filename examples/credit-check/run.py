"""Starts the gateway and six agents, and runs credit checks with a live timeline."""

import argparse
import asyncio
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import httpx
from a2a.client import Client, ClientConfig, create_client
from a2a.helpers import get_data_parts, new_data_message
from a2a.types import Role, SendMessageRequest

from colonygate.client import Signer

sys.path.insert(0, str(Path(__file__).parents[1]))
from stage import Stage

SOURCES = {
    "sources.credit-slow": ("credit:app", {"DELAY": "0.9"}),
    "sources.credit-fast": ("credit:app", {"DELAY": "0.1"}),
    "sources.employment": ("employment:app", {}),
    "sources.international": ("international:app", {}),
}
# The use case, the applicant, and the skill whose agent is killed while it works.
Check = tuple[str, str, str | None]
TOUR: list[Check] = [
    ("mortgage", "A-1", None),
    ("rental", "A-2", None),
    ("hire", "A-2", None),
    ("mortgage", "A-3", None),
    ("mortgage", "A-3", "employment"),
]


async def run(client: Client, check: Check, sources: dict[str, subprocess.Popen[bytes]]) -> None:
    use_case, applicant, victim = check
    print(f"\n{use_case} for {applicant}" + (f", killing {victim}" if victim else ""))
    message = new_data_message({"useCase": use_case, "applicant": applicant}, role=Role.ROLE_USER)
    began, report = time.monotonic(), None
    async for event in client.send_message(SendMessageRequest(message=message)):
        for step in get_data_parts(event.status_update.status.message.parts):
            skill, status, agent = step["skill"], step["status"], step["agent"] or "-"
            note = step.get("reason") or ("" if skill == "synthesis" else pairs(step.get("record")))
            line = f"{time.monotonic() - began:5.1f}s  {skill:13}  {status:9}  {agent:21}  {note}"
            print(line.rstrip(), flush=True)
            if skill == victim and status == "working":
                sources[agent].kill()
        if event.HasField("artifact_update"):
            [report] = get_data_parts(event.artifact_update.artifact.parts)
    if report is None:
        raise SystemExit("the check ended without a report")
    print(f"  => {report['decision']}, confidence {report['confidence']:.2f}")
    print(f"     findings: {pairs(report['findings']) or 'none'}")
    for source in report["late"]:
        print(f"     {source} did not answer in time, which does not count against the applicant")
    for source in report["gaps"]:
        print(f"     gap in the data: {source}")


def pairs(record: dict[str, Any] | None) -> str:
    shown = sorted((record or {}).items())
    return ", ".join(f"{name} {value}".removesuffix(".0") for name, value in shown)


async def wait_for_sources(stage: Stage) -> None:
    """Until the orchestrator's catalogue shows each source with its skill."""
    signer = Signer(
        "orchestrator", stage.values["ORCHESTRATOR_SECRET"], caller="lending", subject="u-1001"
    )
    async with asyncio.timeout(60), httpx.AsyncClient(auth=signer, trust_env=False) as http:
        while True:
            agents = (await http.get(f"{stage.url}/agents")).json()["agents"]
            if SOURCES.keys() <= {
                agent["id"] for agent in agents if agent["skills"] and agent["healthy"]
            }:
                return
            await asyncio.sleep(0.1)


async def main(
    stage: Stage, checks: list[Check], sources: dict[str, subprocess.Popen[bytes]]
) -> None:
    await wait_for_sources(stage)
    secret = stage.values["DESK_SECRET"]
    signer = Signer("desk", secret, domain="assistant", subject="u-1001", operation="check")
    async with httpx.AsyncClient(auth=signer, timeout=60, trust_env=False) as http:
        url = f"{stage.url}/agents/lending.orchestrator"
        client = await create_client(url, ClientConfig(httpx_client=http))
        for check in checks:
            await run(client, check, sources)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("use_case", nargs="?", choices=["mortgage", "rental", "hire"])
    parser.add_argument("--applicant", help="A-1 (the default), A-2 or A-3")
    parser.add_argument("--kill", choices=["credit", "employment", "international"])
    options = parser.parse_args()
    one = (options.use_case or "mortgage", options.applicant or "A-1", options.kill)
    with Stage(Path(__file__).parent) as stage:
        values = stage.values
        stage.agent("synthesis:app", values["SYNTHESIS_PORT"])
        secret = values["ORCHESTRATOR_SECRET"]
        stage.agent("orchestrator:app", values["ORCHESTRATOR_PORT"], SECRET=secret)
        stage.gateway()
        sources = {
            agent: stage.agent(app, AGENT=agent, SECRET=values["SOURCE_SECRET"], **settings)
            for agent, (app, settings) in SOURCES.items()
        }
        stage.wait()
        asyncio.run(main(stage, [one] if any(vars(options).values()) else TOUR, sources))
