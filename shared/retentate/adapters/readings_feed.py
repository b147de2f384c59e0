"""Plants' readings on NATS JetStream, where each waits until a monitor has stored it."""

from collections.abc import Sequence
from contextlib import suppress

from nats.aio.msg import Msg
from nats.js import JetStreamContext, api
from nats.js.errors import NotFoundError

from retentate.adapters.nats_link import NatsLink
from retentate.adapters.streams import Stream
from retentate.core.ports import FeedMessage

READINGS_STREAM, READINGS_SUBJECT = "RETENTATE_READINGS", "retentate_readings"
_CONSUMER = "monitors"
# NATS stores each MQTT message here before it acknowledges it, if a consumer wants the message.
_MQTT_STREAM, _MQTT_PREFIX = "$MQTT_msgs", "$MQTT.msgs."
_MAX_WAITING = 100_000  # messages on a subject, which is ten weeks of one a minute
_MAX_BYTES = 1 << 30  # in all, so that plants cannot fill the disk that the jobs need
_MAX_MESSAGE_BYTES = 256 << 10  # a batch of a thousand metrics


class NatsReadings:
    """Past its limits the stream refuses new messages, and never drops one that it has acknowledged."""

    def __init__(self, link: NatsLink, redelivery_s: float) -> None:
        self._link, self._redelivery_s = link, redelivery_s
        self._subscription: JetStreamContext.PullSubscription | None = None
        self._mqtt: JetStreamContext.PullSubscription | None = None
        self._stream = Stream(
            link,
            name=READINGS_STREAM,
            subjects=[f"{READINGS_SUBJECT}.>"],
            retention="workqueue",
            max_msgs=20 * _MAX_WAITING,
            max_bytes=_MAX_BYTES,
            max_msgs_per_subject=_MAX_WAITING,
            max_msg_size=_MAX_MESSAGE_BYTES,
            discard="new",
            discard_new_per_subject=True,
        )

    def prepare(self) -> None:
        self._stream.prepare()
        if self._subscription:
            self._link.run(self._consumer())

    def take(self, most: int, timeout_s: float) -> list[FeedMessage]:
        async def fetch() -> list[Msg]:
            if not self._subscription:
                await self._consumer()
                self._subscription = await self._link.jetstream.pull_subscribe_bind(
                    _CONSUMER, READINGS_STREAM
                )
            messages = await self._mqtt_copies(most)
            with suppress(TimeoutError):
                messages += await self._subscription.fetch(most, timeout_s)
            return messages

        return [
            FeedMessage(
                # NATS writes a dot in an MQTT topic as two slashes.
                message.subject.removeprefix(_MQTT_PREFIX).partition(".")[2].replace("//", "."),
                message.data,
                round(message.metadata.timestamp.timestamp() * 1e6) * 1000,
                message,
            )
            for message in self._link.run(fetch(), timeout_s + 15)
        ]

    def settle(
        self, done: Sequence[FeedMessage], again: Sequence[FeedMessage], delay_s: float
    ) -> None:
        async def answer() -> None:
            for message in done:
                await message.handle.ack()
            for message in again:
                await message.handle.nak(delay_s)
            await self._link.client.flush()

        if done or again:
            self._link.run(answer())

    async def _mqtt_copies(self, most: int) -> list[Msg]:
        """MQTT's acknowledgement covers only this copy. The other copy merges away as a repeat."""
        jetstream = self._link.jetstream
        try:
            info = await jetstream.consumer_info(_MQTT_STREAM, _CONSUMER)
        except NotFoundError:
            with suppress(NotFoundError):  # NATS makes the stream for its first MQTT client
                await self._consumer(_MQTT_STREAM, f"{_MQTT_PREFIX}{READINGS_SUBJECT}.>")
            return []
        if info.num_pending or info.num_ack_pending:
            self._mqtt = self._mqtt or await jetstream.pull_subscribe_bind(_CONSUMER, _MQTT_STREAM)
            with suppress(TimeoutError):
                return await self._mqtt.fetch(most, 0.2)
        return []

    async def _consumer(self, stream: str = READINGS_STREAM, subject: str | None = None) -> None:
        config = api.ConsumerConfig(
            durable_name=_CONSUMER,
            filter_subject=subject,
            ack_policy=api.AckPolicy.EXPLICIT,
            ack_wait=self._redelivery_s,
            max_ack_pending=-1,
        )
        await self._link.jetstream.add_consumer(stream, config)
