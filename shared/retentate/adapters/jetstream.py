"""The work queue, event bus and state store on NATS JetStream."""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from nats.aio.msg import Msg
from nats.js import JetStreamContext, api, errors

from retentate.adapters.nats_link import NatsLink
from retentate.core.errors import UnavailableError
from retentate.core.ports import UPLOADS_SUBJECT

JOBS_STREAM = "RETENTATE_JOBS"
EVENTS_STREAM = "RETENTATE_EVENTS"
UPLOADS_STREAM = "RETENTATE_UPLOADS"
STATE_BUCKET = "retentate_jobs"
_EVENT_RETENTION_S = 7 * 24 * 3600


async def _ensure_stream(link: NatsLink, config: api.StreamConfig) -> None:
    """Leaves an existing stream as it is, since an operator may have added replicas."""
    try:
        await link.jetstream.find_stream_name_by_subject((config.subjects or [])[0])
    except errors.NotFoundError:
        await link.jetstream.add_stream(config)


class NatsQueue:
    """Each job has a subject that holds one message, so queueing it again changes nothing."""

    def __init__(self, link: NatsLink, redelivery_s: float = 30.0) -> None:
        self._link = link
        self._redelivery_s = redelivery_s
        self._subscriptions: dict[str, JetStreamContext.PullSubscription] = {}
        self.prepare()

    def prepare(self) -> None:
        """Makes whatever is missing, as after NATS has lost its data."""
        config = api.StreamConfig(
            name=JOBS_STREAM,
            subjects=["retentate_jobs.*.*"],
            retention=api.RetentionPolicy.WORK_QUEUE,
            max_msgs_per_subject=1,
            discard=api.DiscardPolicy.NEW,
            discard_new_per_subject=True,
        )
        self._link.run(_ensure_stream(self._link, config))
        for queue in list(self._subscriptions):
            self._link.run(self._consumer(queue))

    def put(self, queue: str, job_id: str) -> None:
        async def publish() -> None:
            try:
                await self._link.jetstream.publish(f"retentate_jobs.{queue}.{job_id}", b"")
            except errors.APIError as error:
                if "maximum messages per subject" not in (error.description or ""):
                    raise

        self._link.run(publish())

    def take(self, queue: str, timeout_s: float) -> "NatsDelivery | None":
        async def fetch() -> list[Msg]:
            subscription = await self._subscription(queue)
            try:
                return await subscription.fetch(1, timeout_s)
            except TimeoutError:
                return []

        messages = self._link.run(fetch(), timeout_s + 15)
        return NatsDelivery(self._link, messages[0]) if messages else None

    def wake(self) -> None:
        """A fetch cannot be called back, so it runs out."""

    def depth(self, queue: str) -> int:
        consumer = self._link.run(self._consumer(queue))
        return (consumer.num_pending or 0) + (consumer.num_ack_pending or 0)

    async def _consumer(self, queue: str) -> api.ConsumerInfo:
        with suppress(errors.NotFoundError):
            known: api.ConsumerInfo = await self._link.jetstream.consumer_info(JOBS_STREAM, queue)
            if known.config.ack_wait == self._redelivery_s:
                return known
        config = api.ConsumerConfig(
            durable_name=queue,
            filter_subject=f"retentate_jobs.{queue}.*",
            ack_policy=api.AckPolicy.EXPLICIT,
            ack_wait=self._redelivery_s,
            # Jobs that wait for their parts stay unacknowledged, and must not keep those parts back.
            max_ack_pending=-1,
        )
        return await self._link.jetstream.add_consumer(JOBS_STREAM, config)

    async def _subscription(self, queue: str) -> JetStreamContext.PullSubscription:
        if queue not in self._subscriptions:
            await self._consumer(queue)
            subscription = await self._link.jetstream.pull_subscribe_bind(queue, JOBS_STREAM)
            self._subscriptions.setdefault(queue, subscription)
        return self._subscriptions[queue]


@dataclass(frozen=True)
class NatsDelivery:
    link: NatsLink
    message: Msg

    @property
    def job_id(self) -> str:
        return self.message.subject.rpartition(".")[2]

    def extend(self) -> None:
        self.link.run(self.message.in_progress())

    def finish(self) -> None:
        self.link.run(self.message.ack_sync(timeout=5))

    def release(self, delay_s: float) -> None:
        self.link.run(self.message.nak(delay_s))


class NatsEvents:
    """Events also stay in a stream for a week, for consumers that were away."""

    def __init__(self, link: NatsLink) -> None:
        self._link = link
        self.prepare()

    def prepare(self) -> None:
        for name, subject, age_s in (
            (EVENTS_STREAM, "retentate.*.*", _EVENT_RETENTION_S),
            (UPLOADS_STREAM, UPLOADS_SUBJECT, 3600),
        ):
            config = api.StreamConfig(name=name, subjects=[subject], max_age=age_s)
            self._link.run(_ensure_stream(self._link, config))

    def publish(self, subject: str, payload: bytes) -> None:
        self._link.run(self._link.jetstream.publish(subject, payload))

    def subscribe(self, subject: str, listener: Callable[[bytes], None]) -> None:
        async def hear(message: Msg) -> None:
            listener(message.data)

        self._link.run(self._link.client.subscribe(subject, cb=hear))
        self._link.run(self._link.client.flush())


class NatsState:
    def __init__(self, link: NatsLink) -> None:
        self._link = link
        self.prepare()

    def prepare(self) -> None:
        async def open_bucket() -> None:
            try:
                self._bucket = await self._link.jetstream.key_value(STATE_BUCKET)
            except errors.BucketNotFoundError:
                self._bucket = await self._link.jetstream.create_key_value(bucket=STATE_BUCKET)

        self._link.run(open_bucket())

    def get(self, key: str) -> tuple[bytes, int] | None:
        async def read() -> tuple[bytes, int] | None:
            try:
                entry = await self._bucket.get(key)
            except errors.KeyNotFoundError:
                return None
            return entry.value or b"", entry.revision or 0

        return self._link.run(read())

    def swap(self, key: str, value: bytes, revision: int | None) -> bool:
        async def write() -> bool:
            try:
                if revision is None:
                    await self._bucket.create(key, value)
                else:
                    await self._bucket.update(key, value, last=revision)
            except errors.KeyWrongLastSequenceError:
                return False
            return True

        return self._link.run(write())

    def delete(self, key: str) -> None:
        # Unlike the bucket's own delete, this leaves no marker to pile up.
        subject = f"$KV.{STATE_BUCKET}.{key}"
        self._link.run(self._link.jetstream.purge_stream(f"KV_{STATE_BUCKET}", subject=subject))

    def keys(self) -> list[str]:
        """Reads the stream's subjects. The bucket's own listing would leave a consumer behind each time."""
        own, found = f"$KV.{STATE_BUCKET}.", list[str]()
        while True:
            query = json.dumps({"subjects_filter": f"{own}*", "offset": len(found)}).encode()
            reply = self._link.run(
                self._link.client.request(f"$JS.API.STREAM.INFO.KV_{STATE_BUCKET}", query, 10)
            )
            if "error" in (page := json.loads(reply.data)):
                raise UnavailableError("NATS could not list the jobs.")
            found += (subjects := page["state"].get("subjects", {}))
            if not subjects or len(found) >= page["total"]:
                return [subject.removeprefix(own) for subject in found]
