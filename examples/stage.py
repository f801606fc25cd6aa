"""Starts an example's processes on free loopback ports, with keys made on the spot.

The examples' run.py files use this. Their agents do not: each is a plain ASGI app.
"""

import os
import re
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey


class Stage:
    """A copy of the example's policy folder, and a value for each ${..._PORT} and ${..._SECRET}."""

    def __init__(self, example: Path) -> None:
        self._example = example
        self._ports: dict[int, subprocess.Popen[bytes] | None] = {}
        self._exits = ExitStack()
        self.policy = Path(self._exits.enter_context(tempfile.TemporaryDirectory()))
        shutil.copytree(example / "policy", self.policy, dirs_exist_ok=True)
        text = "".join(path.read_text() for path in self.policy.glob("*.yaml"))
        self.values = {
            name: str(self._free_port()) if name.endswith("_PORT") else secrets.token_urlsafe(32)
            for name in set(re.findall(r"\$\{(\w+)\}", text))
        }
        self.url = f"http://127.0.0.1:{self.values['PUBLIC_PORT']}"
        key, pem = Ed25519PrivateKey.generate(), serialization.Encoding.PEM
        (self.policy / "gateway.key").write_bytes(
            key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        )
        (self.policy / "gateway.pub").write_bytes(
            key.public_key().public_bytes(pem, serialization.PublicFormat.SubjectPublicKeyInfo)
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._exits.close()

    def gateway(self) -> None:
        """Starts once the agents so far listen, so that it finds their cards at its first try."""
        self.wait()
        command = ["-c", "from colonygate.cli.main import app; app()", "serve", str(self.policy)]
        self._start(command, int(self.values["PUBLIC_PORT"]), self.values)
        self.wait()

    def agent(self, app: str, port: str = "", **settings: str) -> subprocess.Popen[bytes]:
        """Runs `app` in uvicorn, with its URL, GATEWAY and GATEWAY_KEY in the environment."""
        port = port or str(self._free_port())
        command = ["-m", "uvicorn", app, "--app-dir", str(self._example), "--port", port]
        command += ["--log-level", "warning", "--timeout-graceful-shutdown", "1"]
        settings |= {
            "URL": f"http://127.0.0.1:{port}/",
            "GATEWAY": self.url,
            "GATEWAY_KEY": str(self.policy / "gateway.pub"),
        }
        return self._start(command, int(port), settings)

    def wait(self) -> None:
        """Until every process that was started listens."""
        deadline = time.monotonic() + 120
        for port, process in self._ports.items():
            while process and not _listening(port):
                if process.poll() is not None or time.monotonic() > deadline:
                    raise SystemExit(f"{process.args!r} did not start")
                time.sleep(0.05)

    def _start(self, command: list[str], port: int, env: dict[str, str]) -> subprocess.Popen[bytes]:
        process = subprocess.Popen(
            [sys.executable, *command], env=os.environ | env, stdout=subprocess.DEVNULL
        )
        # The last to start is the first to stop, so agents can still tell the gateway they leave.
        self._exits.callback(process.wait)
        self._exits.callback(process.terminate)
        self._ports[port] = process
        return process

    def _free_port(self) -> int:
        while True:
            with socket.create_server(("127.0.0.1", 0)) as probe:
                port: int = probe.getsockname()[1]
            if port not in self._ports:
                self._ports[port] = None
                return port


def _listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
