"""A plant's side of a stack, with the accounts that a plant is given."""

import asyncio
import io

import nats
from minio.error import MinioException
from urllib3.exceptions import HTTPError

from retentate.core.errors import UnavailableError


class Plant:
    def __init__(self, stack):
        self.stack, self.password = stack, stack.secrets["NATS_PLANT_PASSWORD"]

    def on_nats(self, act):
        """Returns what `act(connection, errors)` does. `errors` gains what the server complains of."""

        async def connected():
            errors = []

            async def note(error):
                errors.append(str(error))

            connection = await nats.connect(
                f"nats://127.0.0.1:{self.stack.ports['nats']}",
                user="plant",
                password=self.password,
                inbox_prefix="_PLANT",
                max_reconnect_attempts=1,
                error_cb=note,
            )
            try:
                return await act(connection, errors)
            finally:
                await connection.close()

        return asyncio.run(connected())

    def publish(self, name, *messages):
        """Returns when the stream has acknowledged each."""

        async def act(connection, _):
            for message in messages:
                payload = message if isinstance(message, bytes) else message.encode()
                await connection.jetstream().publish(f"retentate_readings.{name}", payload)

        try:
            self.on_nats(act)
        except (nats.errors.Error, OSError) as error:
            raise UnavailableError(str(error)) from error

    def upload(self, path, text):
        data = text.encode()
        try:
            self.stack.bucket().put_object(
                "retentate", f"inbox/monitors/{path}", io.BytesIO(data), len(data)
            )
        except (MinioException, HTTPError) as error:
            raise UnavailableError(str(error)) from error
