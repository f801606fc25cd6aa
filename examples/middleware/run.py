"""Starts the guarded ledger, and sends it one prompt as several callers."""

import asyncio
import json
import sys
from pathlib import Path

import httpx
from a2a.client import ClientConfig, create_client
from a2a.helpers import get_data_parts, new_text_message
from a2a.types import Role, SendMessageRequest
from a2a.utils.errors import A2AError

from colonygate.client import Signer, acting_as, receipt_of

sys.path.insert(0, str(Path(__file__).parents[1]))
from stage import Stage

CALLERS = [
    {"domain": "assistant", "operation": "query"},
    {"domain": "decision", "operation": "query"},
    {"domain": "decision", "operation": "approve"},
    {"caller": "finance", "operation": "approve"},
]


async def ask(http: httpx.AsyncClient, url: str) -> str:
    message = new_text_message("Approve the open claims, and list them.", role=Role.ROLE_USER)
    try:
        client = await create_client(url, ClientConfig(httpx_client=http))
        [reply] = [each async for each in client.send_message(SendMessageRequest(message=message))]
    except A2AError as error:
        if receipt := receipt_of(error):
            return f"{receipt.code}: {receipt.reason}"
        raise
    [data] = get_data_parts(reply.message.parts)
    return "\n  ".join(json.dumps(claim, sort_keys=True) for claim in data["claims"])


async def main(url: str, secret: str) -> None:
    async with httpx.AsyncClient(auth=Signer("chat", secret), timeout=30, trust_env=False) as http:
        for claims in CALLERS:
            with acting_as("u-1001", **claims):
                print(f"u-1001 as {', '.join(claims.values())}\n  {await ask(http, url)}")
    async with httpx.AsyncClient(timeout=30, trust_env=False) as http:
        print(f"no credential\n  {await ask(http, url)}")
        print(f"no credential, /health\n  {(await http.get(f'{url}/health')).text}")


if __name__ == "__main__":
    with Stage(Path(__file__).parent) as stage:
        port = stage.values["PUBLIC_PORT"]
        stage.agent("ledger:app", port, POLICY=str(stage.policy), **stage.values)
        stage.wait()
        asyncio.run(main(stage.url, stage.values["CHAT_SECRET"]))
