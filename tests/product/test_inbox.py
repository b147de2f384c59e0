"""Batches that arrive by themselves: in the bucket, by the upload call, and in a watched folder."""

import io
import json
import queue
import re
from contextlib import ExitStack

import grpc
import pytest
from minio import Minio

from retentate.adapters.jetstream import NatsEvents, NatsState
from retentate.adapters.nats_link import NatsLink
from retentate.client import Client
from retentate.imaging.png import png_bytes
from retentate.simulate.micrographs import micrograph, write_batch
from retentate.simulate.pores import surface
from retentate.v1.catalog_pb2 import BatchAnalyzed
from retentate.v1.data_ingest_pb2 import UploadImagesRequest
from retentate.v1.data_ingest_pb2_grpc import DataIngestServiceStub
from retentate.v1.jobs_pb2 import JobRecord
from tests.servers import minio_server, served, until

IMAGES = [micrograph(5, seed, (240, 320)) for seed in range(3)]


class Site:
    """The sweep is an hour apart, so only bucket events, or a start, can find a batch."""

    def __init__(self, stack, nats_url, folder):
        self.link, self.heard, self.seen = NatsLink(nats_url), queue.Queue(), set()
        stack.callback(self.link.close)
        events = NatsEvents(self.link)
        for subject in ("retentate.batch.analyzed", "retentate.batch.failed"):
            events.subscribe(subject, self.heard.put)
        s3 = stack.enter_context(minio_server(folder, nats_url))
        address, key, secret = s3.values()
        self.bucket = Minio(
            endpoint=address.removeprefix("http://"),
            access_key=key,
            secret_key=secret,
            secure=False,
        )
        self.bucket.make_bucket("retentate")
        self.put("early/a.png", png_bytes(IMAGES[0].pixels))
        env = s3 | {
            "RETENTATE_NATS_URL": nats_url,
            "RETENTATE_INBOX_QUIET_S": "1.5",
            "RETENTATE_INBOX_SWEEP_S": "3600",
        }
        for service in ("image-analytics", "data-ingest", "data-ingest"):
            _, self.address = stack.enter_context(served(service, env))
        self.client = stack.enter_context(Client(self.address))

    def put(self, path, data):
        self.bucket.put_object("retentate", f"inbox/{path}", io.BytesIO(data), len(data))

    def event(self, timeout=90):
        """Skips repeats, which both replicas may send."""
        while (payload := self.heard.get(timeout=timeout)) in self.seen:
            pass
        self.seen.add(payload)
        return BatchAnalyzed.FromString(payload)


@pytest.fixture(scope="module")
def site(nats_url, tmp_path_factory):
    with ExitStack() as stack:
        opened = Site(stack, nats_url, tmp_path_factory.mktemp("minio"))
        assert opened.event().batch == "early@1"  # it was there before anyone listened
        yield opened


def test_a_folder_in_the_bucket_is_analysed_once_and_again_when_it_grows(site):
    site.put("run ä+1/5 mg_L/a.png", png_bytes(IMAGES[0].pixels))
    site.put("run ä+1/5 mg_L/broken.tif", b"II*\0junk")
    site.put("run ä+1/Thumbs.db", b"junk")
    site.put("run ä+1/batch.csv", b"file,diameter,pixel_size\n5 mg_L/a.png,0.5 um,62.5 nm\n")
    first = site.event()
    assert (first.batch, first.images, first.skipped) == ("run ä+1@1", 1, 1)
    (row,) = site.client.results.open(first.result).tables["images"].itertuples()
    assert (row.pixel_size_nm, row.concentration_mg_l) == (62.5, 5)
    assert row.count == pytest.approx(len(IMAGES[0].centres), abs=4)

    NatsEvents(site.link).publish("minio.events", b"a repeat")
    site.put("run ä+1/5 mg_L/a.png", png_bytes(IMAGES[0].pixels))
    with pytest.raises(queue.Empty):
        site.event(timeout=4)
    site.put("run ä+1/5 mg_L/9.41.07\u202fAM.png", png_bytes(IMAGES[1].pixels))
    second = site.event()
    assert (second.batch, second.result, second.images) == ("run ä+1@2", "run ä+1@2", 2)


def test_the_outbox_says_what_became_of_a_batch_until_its_result_is_deleted(site):
    def names():
        listed = site.bucket.list_objects("retentate", "outbox/_out/", recursive=True)
        return {entry.object_name.removeprefix("outbox/_out/") for entry in listed}

    def read(name):
        return site.bucket.get_object("retentate", f"outbox/_out/{name}").data

    site.put("=out/=a.png", b"junk")
    error = site.event().error
    assert (names(), read("error.txt")) == ({"error.txt"}, f"{error}\n".encode())
    site.put("=out/=a.png", png_bytes(IMAGES[0].pixels))
    result = site.client.results.open(site.event().result)
    until(lambda: names() & {"1/result.json", "error.txt"} == {"1/result.json"})
    assert json.loads(read("1/result.json"))["headline"] == result.summary["headline"]
    for table in ("images.csv", "particles.csv"):
        assert read(f"1/{table}") == result.report_file(table)
    assert b"'=a.png" in read("1/images.csv")
    site.client.results.delete(result.reference)
    until(lambda: not names())  # the other replica may be writing the same copy


def test_a_late_image_adds_to_a_batch_whose_inbox_was_emptied(site):
    for name, image in zip("ab", IMAGES, strict=False):
        site.put(f"late/{name}.png", png_bytes(image.pixels))
    assert site.event().images == 2
    for name in "ab":
        site.bucket.remove_object("retentate", f"inbox/late/{name}.png")
    site.put("late/c.png", png_bytes(IMAGES[2].pixels))
    event = site.event()
    assert (event.batch, event.images) == ("late@2", 3)


def test_folders_whose_names_differ_only_in_punctuation_are_two_batches(site):
    site.put("run#1/a.png", png_bytes(IMAGES[0].pixels))
    assert site.event().batch == "run_1@1"
    site.put("run&1/b.png", png_bytes(IMAGES[1].pixels))
    other = site.event()
    assert (bool(re.fullmatch("run_1-[0-9a-f]{6}@1", other.batch)), other.images) == (True, 1)


def test_an_analysis_finds_the_work_that_ingestion_began(site):
    state = NatsState(site.link)
    before = set(state.keys())
    site.put("large/a.png", png_bytes(micrograph(5, 0).pixels))
    site.put("large/batch.csv", b"file,diameter,pixel_size\na.png,0.5 um,62.5 nm\n")
    assert site.event().batch == "large@1"
    records = [JobRecord.FromString(state.get(key)[0]) for key in set(state.keys()) - before]
    (part,) = (record for record in records if record.status.method == "AnalyzeImage")
    assert part.parent not in [record.id for record in records]


def test_a_batch_with_nothing_readable_is_announced_as_failed(site):
    site.put("bad.zip", b"not a zip")
    failed = site.event()
    assert (failed.batch, "bad.zip is damaged" in failed.error) == ("bad", True)


def test_the_upload_call_starts_an_analysis(site):
    messages = [
        UploadImagesRequest(header={"job": {"name": "called"}, "file_count": 1}),
        UploadImagesRequest(file={"path": "c.png"}),
        UploadImagesRequest(data=png_bytes(IMAGES[2].pixels)),
    ]
    with grpc.insecure_channel(site.address, [("grpc.enable_http_proxy", 0)]) as channel:
        DataIngestServiceStub(channel).UploadImages(iter(messages))
    assert site.event().batch == "called@1"


def test_a_batch_that_is_named_for_pores_has_them_measured_too(site):
    NatsEvents(site.link).subscribe("retentate.batch.pores", site.heard.put)
    drawn = surface("round", 0)
    site.put("pes-pores/a.png", png_bytes(drawn.pixels))
    results = [site.client.results.open(site.event().result) for _ in range(2)]
    (pores,) = (result.details for result in results if result.item.type == "pores")
    assert pores.pores == len(drawn.diameters_px)


def test_a_watched_folder_does_the_same(client, tmp_path):
    write_batch(tmp_path / "in/run", [2], images=1, shape=(120, 160))
    results = client.sem.watch(tmp_path / "in", quiet_s=0.2, diameter="8 px")
    name, result = next(results)
    assert (name, result.summary["images"]) == ("run", 1)
    write_batch(tmp_path / "in/run", [8], images=1, shape=(120, 160))
    assert next(results)[1].summary["images"] == 2
    write_batch(tmp_path / "in", [0, 5], images=1, shape=(120, 160))
    name, result = next(results)
    assert (name, len(result.summary["conditions"])) == ("in", 2)


def test_a_watched_folder_keeps_like_names_apart(client, tmp_path):
    for folder in ("run#1", "run_1"):
        write_batch(tmp_path / "in" / folder, [2], images=1, shape=(64, 64))
    results = client.sem.watch(tmp_path / "in", quiet_s=0.2, diameter="8 px")
    assert [next(results)[0] == "run_1" for _ in range(2)] == [False, True]
