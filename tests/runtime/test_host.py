import time

import grpc
import pytest
import trustme
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)

from retentate.adapters import embedded_backend
from retentate.client import Client
from retentate.core.errors import AuthenticationError, InputError, NotFoundError, UnavailableError
from retentate.core.settings import Settings
from retentate.runtime.host import Host, Listener
from retentate.v1.data_ingest_pb2 import TableHeader, UploadTableRequest
from retentate.v1.data_ingest_pb2_grpc import DataIngestServiceStub
from tests.servers import retentate, served


@pytest.fixture
def host(tmp_path):
    started = Host(["data-ingest"], embedded_backend(tmp_path), Listener(token="right"), Settings())
    yield started
    started.stop()


def test_every_call_but_health_needs_the_token(host, cake_log):
    with grpc.insecure_channel(host.address) as channel:
        reply = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest())
        assert reply.status == reply.SERVING
        with pytest.raises(grpc.RpcError) as caught:
            ProtoReflectionDescriptorDatabase(channel).get_services()
        assert caught.value.code() == grpc.StatusCode.UNAUTHENTICATED
    for token in ("", "wrong"):
        with Client(host.address, token=token) as client:
            for call in (
                client.data.all,
                client.jobs.all,
                lambda c=client: c.data.upload(cake_log),
            ):
                with pytest.raises(AuthenticationError):
                    call()
    with Client(host.address, token="right") as client:
        assert client.data.all() == []
        with pytest.raises(NotFoundError):
            client.jobs.get("../" * 3000)


def test_data_ingest_reflects_every_api(tmp_path):
    open_host = Host(["data-ingest"], embedded_backend(tmp_path), Listener(), Settings())
    assert open_host.address.startswith("127.0.0.1:")
    with grpc.insecure_channel(open_host.address) as channel:
        database = ProtoReflectionDescriptorDatabase(channel)
        assert "retentate.v1.FluxModelService" in database.get_services()
        assert database.FindFileContainingSymbol("google.longrunning.Operations").service
    open_host.stop()


def test_binding_beyond_loopback_needs_a_token():
    with pytest.raises(InputError, match="RETENTATE_TOKEN"):
        Listener("0.0.0.0")


def test_a_port_is_never_shared(host, tmp_path):
    with pytest.raises(InputError, match="port is free"):
        Host(
            [],
            embedded_backend(tmp_path),
            Listener(port=int(host.address.split(":")[1])),
            Settings(),
        )


def test_tls(tmp_path, monkeypatch):
    authority = trustme.CA()
    certificate = authority.issue_cert("127.0.0.1")
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    certificate.private_key_pem.write_to_path(tmp_path / "key.pem")
    certificate.cert_chain_pems[0].write_to_path(tmp_path / "cert.pem")
    env = {
        "RETENTATE_HOME": str(tmp_path / "home"),
        "RETENTATE_TLS_KEY": str(tmp_path / "key.pem"),
        "RETENTATE_TLS_CERT": str(tmp_path / "cert.pem"),
    }
    with served("data-ingest", env) as (process, address):
        for untrusting in (address, f"grpcs://{address}"):
            with Client(untrusting) as client, pytest.raises(UnavailableError):
                client.models.all()
        monkeypatch.setenv("RETENTATE_TLS_CA", str(tmp_path / "ca.pem"))
        with Client(address) as client:
            assert client.models.all() == []
    assert process.returncode == 0


def test_an_upload_that_was_cut_off_stores_nothing(host):
    header = TableHeader(file_name="a.csv", size_bytes=100)
    messages = [UploadTableRequest(header=header), UploadTableRequest(data=b"t,w\n1,2\n")]
    with grpc.insecure_channel(host.address) as channel, pytest.raises(grpc.RpcError) as caught:
        DataIngestServiceStub(channel).UploadTable(
            iter(messages), metadata=[("authorization", "Bearer right")]
        )
    assert "8 of 100 bytes" in caught.value.details()
    with Client(host.address, token="right") as client:
        assert client.data.all() == []


def test_a_server_that_was_promised_a_gpu_stops_without_one():
    env = {"RETENTATE_DEVICE": "gpu", "CUDA_VISIBLE_DEVICES": ""}
    assert "asks for a GPU" in retentate("serve", "image-gan", "--port", 0, env=env, code=2).stderr


def test_a_stream_outlasts_its_connections_age(tmp_path, monkeypatch):
    def slowly():
        yield UploadTableRequest(header=TableHeader(file_name="a.csv", size_bytes=8))
        time.sleep(1)
        yield UploadTableRequest(data=b"t,w\n1,2\n")

    monkeypatch.setattr("retentate.runtime.host._CONNECTION_AGE_MS", 100)
    host = Host(["data-ingest"], embedded_backend(tmp_path), Listener(), Settings())
    with grpc.insecure_channel(host.address) as channel:
        assert DataIngestServiceStub(channel).UploadTable(slowly()).version == 1
    host.stop()
