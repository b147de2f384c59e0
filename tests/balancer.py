"""Stands in for a Kubernetes Service, which gives each new connection to one of its pods."""

import asyncio
import random
import threading
from contextlib import suppress


class Balancer:
    def __init__(self, pods_by_port):
        self._loop, self._rng = asyncio.new_event_loop(), random.Random(0)
        self._servers = [
            self._loop.run_until_complete(
                asyncio.start_server(
                    lambda *ends, pods=pods: self._serve(pods, *ends), "127.0.0.1", port
                )
            )
            for port, pods in pods_by_port.items()
        ]
        threading.Thread(target=self._loop.run_forever, daemon=True).start()

    def close(self):
        for server in self._servers:
            self._loop.call_soon_threadsafe(server.close)

    async def _serve(self, pods, reader, writer):
        for port in self._rng.sample(pods, len(pods)):
            with suppress(OSError):
                theirs = await asyncio.open_connection("127.0.0.1", port)
                await asyncio.gather(_pipe(reader, theirs[1]), _pipe(theirs[0], writer))
                break
        writer.close()


async def _pipe(reader, writer):
    with suppress(OSError):
        while data := await reader.read(1 << 16):
            writer.write(data)
            await writer.drain()
    writer.close()
