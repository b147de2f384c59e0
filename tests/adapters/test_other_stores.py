"""Stores and credentials unlike MinIO's. The odd parts are played by a server on loopback."""

import ssl
import threading
from contextlib import contextmanager
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import trustme

from retentate.adapters import embedded_backend, s3_access
from retentate.adapters.folder import FolderStore
from retentate.adapters.s3 import S3Store
from retentate.client import Client
from retentate.core.errors import FullError, InputError, StorageError, UnavailableError
from retentate.core.settings import Settings
from retentate.runtime.host import Host, Listener
from retentate.simulate.micrographs import write_batch
from tests.servers import until

GRANT = b"""<R xmlns="https://sts.amazonaws.com/doc/2011-06-15/"><AssumeRoleWithWebIdentityResult>
<Credentials><AccessKeyId>granted</AccessKeyId><SecretAccessKey>s</SecretAccessKey>
<SessionToken>session</SessionToken><Expiration>2999-01-01T00:00:00Z</Expiration></Credentials>
</AssumeRoleWithWebIdentityResult></R>"""


@contextmanager
def played(statuses, context=None):
    """Answers each method with its status, and yields its address and the requests that it saw.

    `statuses["code"]` is S3's name for the error.
    """
    seen = []

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            seen.append(f"{self.path} {self.headers}")
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            self.send_response(statuses.get(self.command, 200))
            self.send_header("Content-Type", "application/xml")
            self.end_headers()
            if code := statuses.get("code"):
                self.wfile.write(f"<Error><Code>{code}</Code></Error>".encode())
            elif self.command == "POST":
                self.wfile.write(GRANT)

        do_HEAD = do_PUT = do_POST = answer  # noqa: N815

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if context:
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http{'s' * bool(context)}://127.0.0.1:{server.server_port}", seen
        server.shutdown()


@pytest.mark.parametrize("status", [200, 501])
def test_a_store_that_would_overwrite_a_version_is_refused(status):
    with (
        played({"PUT": status}) as (address, _),
        pytest.raises(StorageError, match="If-None-Match"),
    ):
        S3Store(Settings(s3_endpoint=address, s3_access_key="a", s3_secret_key="b"))


@pytest.mark.parametrize("write", [S3Store.put, S3Store.create])
@pytest.mark.parametrize(
    ("status", "code", "error"),
    [
        (499, "ClientDisconnected", UnavailableError),
        (400, "IncompleteBody", UnavailableError),
        (400, "RequestTimeout", UnavailableError),
        (520, "Unknown", UnavailableError),
        (400, "XMinioAdminBucketQuotaExceeded", FullError),
        (507, "XMinioStorageFull", FullError),
        (400, "InvalidArgument", StorageError),
        (403, "AccessDenied", StorageError),
        (501, "NotImplemented", StorageError),
    ],
)
def test_a_write_that_was_cut_short_is_told_from_one_that_is_refused(write, status, code, error):
    with played(answers := {"PUT": 412}) as (address, _):
        store = S3Store(Settings(s3_endpoint=address, s3_access_key="a", s3_secret_key="b"))
        answers.update(PUT=status, code=code)
        with pytest.raises(error, match=code) as caught:
            write(store, "key", b"1")
    assert caught.type is error


@pytest.fixture
def aws(tmp_path, monkeypatch):
    (tmp_path / "token").write_text("signed-by-the-cluster\n")
    (tmp_path / "keys").write_text("[lab]\naws_access_key_id = filed\naws_secret_access_key = s\n")
    variables = {
        "ACCESS_KEY_ID": "exported",
        "SECRET_ACCESS_KEY": "s",
        "SHARED_CREDENTIALS_FILE": str(tmp_path / "keys"),
        "PROFILE": "lab",
        "WEB_IDENTITY_TOKEN_FILE": str(tmp_path / "token"),
        "ROLE_ARN": "arn:role",
    }
    for name, value in variables.items():
        monkeypatch.setenv(f"AWS_{name}", value)
    return monkeypatch


@pytest.mark.parametrize(
    ("source", "key"),
    [
        ("keys", "typed"),
        ("environment", "exported"),
        ("file", "filed"),
        ("web-identity", "granted"),
    ],
)
def test_only_the_named_credentials_are_used(aws, source, key):
    with played({"PUT": 412}) as (address, seen):
        aws.setenv("AWS_ENDPOINT_URL_STS", address)
        S3Store(
            Settings(
                s3_endpoint=address, s3_credentials=source, s3_access_key="typed", s3_secret_key="s"
            )
        )
    assert all(f"Credential={key}" in request for request in seen[-2:])
    assert ("WebIdentityToken=signed-by-the-cluster&" in seen[0]) == (source == "web-identity")


def test_a_refused_token_is_not_shown(aws, caplog):
    with played({"POST": 403}) as (address, _), pytest.raises(InputError, match="403") as caught:
        aws.setenv("AWS_ENDPOINT_URL_STS", address)
        S3Store(Settings(s3_endpoint=address, s3_credentials="web-identity"))
    assert "signed-by" not in str(caught.value) + caplog.text


def test_a_private_authority_adds_to_the_public_ones(tmp_path, monkeypatch):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    authority.issue_cert("127.0.0.1").configure_cert(context)
    with played({"PUT": 412}, context) as (address, _):
        keys = {"s3_endpoint": address, "s3_access_key": "a", "s3_secret_key": "b"}
        with pytest.raises(UnavailableError):
            S3Store(Settings(**keys))
        S3Store(Settings(**keys, s3_ca=tmp_path / "ca.pem"))
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    assert s3_access.trust(Settings()).cert_store_stats()["x509_ca"] > 50


def test_the_inbox_is_swept_on_a_store_that_refuses_notifications(tmp_path, monkeypatch):
    class Refusing(FolderStore):
        def announce_uploads(self, prefix):
            raise UnavailableError("BucketAlreadyExists")

    monkeypatch.setenv("RETENTATE_INBOX_QUIET_S", "0.1")
    write_batch(tmp_path / "inbox/run", [2], images=1, shape=(64, 64))
    backend = replace(embedded_backend(tmp_path), objects=Refusing(tmp_path))
    host = Host(["data-ingest"], backend, Listener(), Settings())
    host.run_in_full()
    with Client(host.address) as client:
        assert until(client.batches.all)[0].name == "run"
    host.stop()
