"""Starts the gateway and two agents, and files a claim for several users at once."""

import argparse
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


async def claim(http: httpx.AsyncClient, url: str, number: int) -> str:
    request = SendMessageRequest(message=new_text_message("Taxi, 40", role=Role.ROLE_USER))
    with acting_as(f"u-{number}", trace=f"trace-{number}"):
        try:
            client = await create_client(url, ClientConfig(httpx_client=http))
            [reply] = [event async for event in client.send_message(request)]
        except A2AError as error:
            if receipt := receipt_of(error):
                return f"{receipt.code}: {receipt.reason}"
            raise
    [answer] = get_data_parts(reply.message.parts)
    return (
        f"u-{number} got {json.dumps(answer['employee'], sort_keys=True)}\n"
        f"  reimburse saw {answer['reimburse']}\n"
        f"  records saw   {answer['records']}"
    )


async def main(stage: Stage, callers: int) -> None:
    signer = Signer("chat", stage.values["CHAT_SECRET"], domain="assistant", operation="claim")
    limits = httpx.Limits(max_connections=None, max_keepalive_connections=0)
    async with httpx.AsyncClient(auth=signer, timeout=60, limits=limits, trust_env=False) as http:
        url = f"{stage.url}/agents/finance.reimburse"
        print(*await asyncio.gather(*(claim(http, url, n + 1) for n in range(callers))), sep="\n")
        print("skipping the first hop\n ", await claim(http, f"{stage.url}/agents/hr.records", 1))
        direct = f"http://127.0.0.1:{stage.values['RECORDS_PORT']}"
        print("going around the gateway\n ", await claim(http, direct, 1))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--callers", type=int, default=2, help="how many users call at once")
    options = parser.parse_args()
    with Stage(Path(__file__).parent) as stage:
        values = stage.values
        stage.agent("records:app", values["RECORDS_PORT"])
        stage.agent("reimburse:app", values["REIMBURSE_PORT"], SECRET=values["REIMBURSE_SECRET"])
        stage.gateway()
        asyncio.run(main(stage, options.callers))
