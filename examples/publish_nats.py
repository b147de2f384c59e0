"""Sends readings by NATS, and waits until the stream has stored each. It needs only nats-py.

Usage: publish_nats.py HOST:PORT MONITOR < FILE, with NATS_PLANT_PASSWORD set.
Each line of FILE is like {"timestamp": 1767225600, "fields": {"flux": 40.1, "tmp": 0.21}}.
"""

import asyncio
import os
import sys

import nats


async def main(address: str, monitor: str) -> None:
    async with await nats.connect(
        f"nats://{address}",
        user="plant",
        password=os.environ["NATS_PLANT_PASSWORD"],
        inbox_prefix="_PLANT",  # the only replies that this user may hear
    ) as connection:
        for line in sys.stdin.buffer:
            # If this raises, send the readings again. One that arrives twice counts once.
            await connection.jetstream().publish(f"retentate_readings.{monitor}", line)


asyncio.run(main(*sys.argv[1:]))
