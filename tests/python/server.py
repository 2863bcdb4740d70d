"""A running `tops serve`, and the ways in which tests talk to it."""

import asyncio
import json
import signal
import subprocess
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from openpi_client.websocket_client_policy import WebsocketClientPolicy
from vla_eval.connection import Connection


@dataclass
class Server:
    process: subprocess.Popen
    url: str
    port: int
    log_path: Path

    def log(self):
        return self.log_path.read_text()

    @contextmanager
    def openpi(self, **options):
        client = WebsocketClientPolicy("127.0.0.1", self.port, **options)
        with client._ws:  # it has no way to close
            yield client

    def vla_eval(self, conversation, query=""):
        """Runs `await conversation(connection)`, and gives its result."""

        async def converse():
            async with Connection(f"{self.url}/vla-eval{query}", max_retries=1) as connection:
                return await conversation(connection)

        return asyncio.run(converse())


@contextmanager
def serving(policy, *options, **settings):
    """The server must end cleanly on SIGTERM, which with the sanitizers also means with no leak."""
    command = ["tops", "serve", policy, "--port", 0, "--json", *options]
    with (
        tempfile.NamedTemporaryFile() as stderr,
        subprocess.Popen(
            list(map(str, command)), stdout=subprocess.PIPE, stderr=stderr, **settings
        ) as process,
    ):
        server = Server(process, "", 0, Path(stderr.name))
        try:
            line = process.stdout.readline()
            assert line, server.log()
            address = json.loads(line)
            server.url, server.port = address["url"], address["port"]
            yield server
            process.send_signal(signal.SIGTERM)
            assert process.wait(60) == 0, server.log()
        finally:
            process.kill()
