"""Starts the gateway and three processors, and sends a record under different residency needs."""

import asyncio
import json
import subprocess
import sys
from pathlib import Path

import httpx

from colonygate.client import Outcome, Signer, fan_out

sys.path.insert(0, str(Path(__file__).parents[1]))
from stage import Stage

SKILL = "process-pii"
NEEDS = [
    {"requiredResidency": ["EU"]},
    {"requiredResidency": ["EU"], "preferredJurisdictions": ["UK"]},
    {"requiredResidency": ["US"]},
    {"requiredResidency": ["US"], "excludedJurisdictions": ["US"]},
    {"requiredResidency": ["APAC"]},
]


async def explain(http: httpx.AsyncClient, gateway: str, routing: dict[str, list[str]]) -> None:
    """/route gives the choice without calling anyone."""
    choice = (await http.post(f"{gateway}/route", json={"skill": SKILL, "routing": routing})).json()
    for agent, score in sorted(choice["scores"].items()):
        print(f"  {agent} scores {score}")
    for agent, reason in sorted(choice["eliminated"].items()):
        print(f"  {agent} is out: {reason}")


async def send(http: httpx.AsyncClient, gateway: str, routing: dict[str, list[str]]) -> None:
    calls = {SKILL: {"customer": "c-17"}}
    async for event in fan_out(http, gateway, calls, seconds=30, routing=routing):
        if isinstance(event, Outcome) and event.status == "completed":
            print(f"  => {event.agent} processed it in {event.data[0]['processedIn']}")
        elif isinstance(event, Outcome):
            print(f"  => {event.status}: {event.receipt.code if event.receipt else event.reason}")


async def main(stage: Stage, us: subprocess.Popen[bytes]) -> None:
    secret = stage.values["INTAKE_SECRET"]
    signer = Signer("intake", secret, domain="decision", subject="u-1001", operation="process")
    async with httpx.AsyncClient(auth=signer, timeout=30, trust_env=False) as http:
        for routing in NEEDS:
            print(json.dumps(routing))
            await explain(http, stage.url, routing)
            await send(http, stage.url, routing)
        us.terminate()
        us.wait()
        print(json.dumps(NEEDS[2]), "with privacy.us stopped")
        await send(http, stage.url, NEEDS[2])


if __name__ == "__main__":
    with Stage(Path(__file__).parent) as stage:
        processors = {
            place: stage.agent("processor:app", stage.values[f"{place.upper()}_PORT"], PLACE=place)
            for place in ("eu", "uk", "us")
        }
        stage.gateway()
        asyncio.run(main(stage, processors["us"]))
