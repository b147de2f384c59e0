"""The object store on MinIO or any S3 that honours If-None-Match on PUT."""

import io
import itertools
import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from http import HTTPStatus

import urllib3
from minio import Minio
from minio.error import MinioException, S3Error
from minio.notificationconfig import PrefixFilterRule, QueueConfig

from retentate.adapters import s3_access
from retentate.core.addresses import Address
from retentate.core.errors import (
    FullError,
    InputError,
    NotFoundError,
    StorageError,
    UnavailableError,
)
from retentate.core.formats import CHUNK_BYTES
from retentate.core.ports import ObjectInfo
from retentate.core.settings import Settings

_PROBE_KEY = "checks/if-none-match"
_FULL = ("XMinioStorageFull", "XMinioAdminBucketQuotaExceeded", "QuotaExceeded")
_CUT_SHORT = ("IncompleteBody", "RequestTimeout")  # which come with the status of a wrong request
_NATS_TARGET = "arn:minio:sqs::PRIMARY:nats"


class S3Store:
    is_local = False

    def __init__(self, settings: Settings) -> None:
        address = Address.parse(settings.s3_endpoint, "RETENTATE_S3_ENDPOINT")
        self._bucket = settings.s3_bucket
        context = s3_access.trust(settings) if address.encrypted else None
        # The SDK's own pool would wait five minutes for a stalled server.
        self._http = urllib3.PoolManager(
            maxsize=32,
            timeout=urllib3.Timeout(connect=3, read=60),
            retries=urllib3.Retry(total=3, backoff_factor=0.2, status_forcelist=[500, 502, 503]),
            ssl_context=context,
        )
        try:
            self._client = Minio(
                endpoint=address.authority,
                credentials=s3_access.credentials(settings, context),
                secure=address.encrypted,
                region=settings.s3_region,
                http_client=self._http,
            )
        except ValueError as error:
            raise InputError(f"Check the RETENTATE_S3_* settings: {error}.") from None
        try:
            self.prepare()
        except _UnusableError as error:
            raise InputError(error.template) from None
        self._require_create_only_writes()

    def put(self, key: str, data: bytes) -> None:
        with s3_errors():
            self._client.put_object(self._bucket, key, io.BytesIO(data), len(data))

    def create(self, key: str, data: bytes) -> bool:
        response = self._put_if_absent(key, data)
        if response.status in (HTTPStatus.OK, HTTPStatus.PRECONDITION_FAILED):
            return response.status == HTTPStatus.OK
        code = re.search(rb"<Code>(\w+)", response.data)
        raise _error_for(response.status, code[1].decode() if code else None)

    def read(self, key: str) -> Iterator[bytes]:
        with s3_errors():
            response = self._client.get_object(self._bucket, key)
            try:
                yield from response.stream(CHUNK_BYTES)
            finally:
                response.close()
                response.release_conn()

    def entries(self, prefix: str, after: str = "", limit: int | None = None) -> list[ObjectInfo]:
        with s3_errors():
            listed = self._client.list_objects(self._bucket, prefix, True, after or None)
            found = (
                ObjectInfo(o.object_name, o.size or 0, o.last_modified.timestamp(), o.etag or "")
                for o in listed
                if o.object_name and o.last_modified and not o.is_dir
            )
            return sorted(itertools.islice(found, limit), key=lambda entry: entry.key)

    def delete(self, key: str) -> None:
        with s3_errors():
            self._client.remove_object(self._bucket, key)

    def announce_uploads(self, prefix: str) -> None:
        """Keeps any rules that the bucket has."""
        rule = QueueConfig(
            events=["s3:ObjectCreated:*"],
            queue=_NATS_TARGET,
            prefix_filter_rule=PrefixFilterRule(prefix),
        )
        with s3_errors():
            rules = self._client.get_bucket_notification(self._bucket)
            if all(known.queue != _NATS_TARGET for known in rules.queue_config_list):
                rules.queue_config_list.append(rule)
                self._client.set_bucket_notification(self._bucket, rules)

    def prepare(self) -> None:
        with s3_errors():
            try:
                if not self._client.bucket_exists(self._bucket):
                    self._client.make_bucket(self._bucket)
            except S3Error as error:
                if error.code != "BucketAlreadyOwnedByYou":  # another replica was first
                    raise

    def _put_if_absent(self, key: str, data: bytes) -> urllib3.BaseHTTPResponse:
        # put_object turns If-None-Match into user metadata and overwrites, so sign the PUT.
        with s3_errors():
            url = self._client.presigned_put_object(self._bucket, key, timedelta(minutes=15))
            # Not retried: after a lost reply, the retry would report our own write as a rival's.
            # MinIO may hang up after it refuses one, so the connection must not be used again.
            headers = {"If-None-Match": "*", "Connection": "close"}
            return self._http.request("PUT", url, body=data, headers=headers, retries=False)

    def _require_create_only_writes(self) -> None:
        """A store that is full, or that we may only read, cannot be tested and cannot be harmed."""
        status = self._put_if_absent(_PROBE_KEY, b"1").status
        if status == HTTPStatus.OK:
            status = self._put_if_absent(_PROBE_KEY, b"1").status
        if status in (HTTPStatus.OK, HTTPStatus.NOT_IMPLEMENTED):
            raise StorageError(
                "The object store does not honour If-None-Match on PUT, so one version could overwrite "
                "another. Use a store that does."
            )


class _UnusableError(StorageError):
    """The settings give no bucket or no credentials that can be used."""


def _error_for(status: int, code: str | None) -> StorageError | UnavailableError:
    """Only a request that is itself wrong fails for good. A MinIO that is stopping answers 499."""
    message = f"The object store refused a request: {code or f'status {status}'}."
    if status == HTTPStatus.INSUFFICIENT_STORAGE or code in _FULL:
        return FullError(message)
    may_pass = status in (408, 409, 429, 499) or status >= HTTPStatus.INTERNAL_SERVER_ERROR
    if code in _CUT_SHORT or (may_pass and status != HTTPStatus.NOT_IMPLEMENTED):
        return UnavailableError(message)
    return StorageError(message)


@contextmanager
def s3_errors() -> Iterator[None]:
    """Drops the causes, whose text can hold a signed URL."""
    try:
        yield
    except S3Error as error:
        if error.code == "NoSuchKey":
            raise NotFoundError(f"The store has no object {error.object_name}.") from None
        raise _error_for(error.response.status, error.code) from None
    except (MinioException, urllib3.exceptions.HTTPError):
        raise UnavailableError("The object store cannot be reached.") from None
    except ValueError as error:
        cause = re.sub(r"\?\S+", "", str(error))
        kind = UnavailableError if re.search(r"status code (5|429)", cause) else _UnusableError
        raise kind(f"Check the RETENTATE_S3_* settings: {cause}.") from None
