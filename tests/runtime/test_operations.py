"""The life of a job, on both backends."""

import threading
import time
import uuid
from contextlib import contextmanager

import pytest

from retentate.adapters import embedded_backend, server_backend
from retentate.core.errors import InputError, UnavailableError
from retentate.core.settings import Settings
from retentate.declared.results import QuizResult
from retentate.runtime import ledger as ledger_module
from retentate.runtime.job import Outcome
from retentate.runtime.ledger import Ledger, end, is_done
from retentate.runtime.loading import Service
from retentate.runtime.platform import Platform
from retentate.runtime.provenance import code_digest
from retentate.runtime.repository import Repository
from retentate.runtime.worker import MAX_ATTEMPTS, Worker
from retentate.v1 import jobs_pb2
from retentate.v1.catalog_pb2 import KIND_RESULT
from retentate.v1.flux_model_pb2 import FitFluxRequest
from tests.servers import until


@pytest.fixture(scope="module", params=["embedded", "distributed"])
def backend(request, tmp_path_factory):
    if request.param == "embedded":
        opened = embedded_backend(tmp_path_factory.mktemp("store"))
    else:
        s3_env = request.getfixturevalue("s3_env")
        fields = {name.removeprefix("RETENTATE_").lower(): value for name, value in s3_env.items()}
        url = request.getfixturevalue("nats_url")
        opened = server_backend(Settings(**fields, nats_url=url, s3_bucket="operations"))
    yield opened
    opened.close()


class Rig:
    """A service of its own, so that tests share no queue."""

    def __init__(self, backend):
        self.backend, self.name = backend, uuid.uuid4().hex
        self.ledger = Ledger(backend.state, backend.queue, lambda service: None)
        self.repository = Repository(backend.objects, backend.events)
        self.platform = Platform(
            self.name,
            self.repository,
            self.ledger,
            None,
            backend.objects,
            backend.events,
            backend.state,
            None,
        )

    def submit(self, request_id="", **fields):
        request = FitFluxRequest(job={"name": self.name, "request_id": request_id}, **fields)
        return self.platform.start("Work", request).name.removeprefix("operations/")

    @contextmanager
    def working(self, function, count=1):
        stopping = threading.Event()
        worker = Worker(
            self.platform, Service((), {"Work": function}), self.backend.queue, stopping
        )
        worker.idle_s = 0.1
        threads = [threading.Thread(target=worker.run) for _ in range(count)]
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            stopping.set()
            for thread in threads:
                thread.join()

    def ended(self, job_id):
        until(lambda: is_done(self.ledger.get(job_id)))
        return self.ledger.get(job_id)

    def abandon(self, job_id, attempts):
        """Leaves the record as a killed worker would, once its lease has run out."""

        def edit(record):
            record.status.state, record.status.attempts = jobs_pb2.JOB_STATE_RUNNING, attempts
            record.holder, record.lease_end_s = "dead", time.time() - 1

        self.ledger.change(job_id, edit)


@pytest.fixture
def rig(backend):
    return Rig(backend)


def listed(ledger):
    records, after = ledger.page(0, 7)
    while after:
        more, after = ledger.page(after, 7)
        records += more
    return [record.id for record in records]


def succeed(request, job):
    return Outcome(QuizResult(), "Done.")


def spin(request, job):
    while True:
        job.progress(0.5, "Spinning")
        time.sleep(0.01)


def test_several_workers_run_each_job_once(rig):
    runs = []

    def count(request, job):
        runs.append(request.feed_volume)
        return succeed(request, job)

    ids = [rig.submit(feed_volume=str(n)) for n in range(8)]
    with rig.working(count, count=3):
        versions = [rig.ended(job_id).item.version for job_id in ids]
    assert sorted(runs) == list("01234567")
    assert sorted(versions) == list(range(1, 9))


def test_many_waiting_jobs_do_not_keep_their_parts_from_running(rig):
    def whole_or_part(request, job):
        if request.batch_time:
            return {"done": True}
        parts = [FitFluxRequest(batch_time=f"{request.feed_volume}/{n}") for n in range(16)]
        assert len(job.parts("Work", parts, "Parts", (0, 1))) == 16
        return succeed(request, job)

    ids = [rig.submit(feed_volume=str(n)) for n in range(40)]
    with rig.working(whole_or_part):
        assert all(rig.ended(job_id).HasField("item") for job_id in ids)
    assert listed(rig.ledger)[-40:] == ids


@pytest.mark.parametrize("was_ended", [False, True])
def test_no_part_crosses_between_versions_in_an_upgrade(rig, was_ended):
    """Another version asked for the part, or one that signs nothing has ended it."""
    part, runs = FitFluxRequest(batch_time="1"), []

    def whole_or_part(request, job):
        if request.batch_time:
            runs.append(job.id)
            return {"version": "this"}
        assert job.parts("Work", [part], "Parts", (0, 1)) == [{"version": "this"}]
        return succeed(request, job)

    def end_unsigned(record):
        record.value["version"] = "other"
        end(record)

    whole = rig.ledger.get(rig.submit())
    code = code_digest(rig.name) if was_ended else b"other code"
    first = rig.ledger.submit_part(whole, "Work", part, code)
    rig.ledger.change(whole.id, lambda record: record.waiting_for.append(first.id))
    rig.ledger.change(whole.id, lambda record: record.waiting_progress.extend([0, 1]))
    if was_ended:
        rig.ledger.change(first.id, end_unsigned)
    with rig.working(whole_or_part):
        assert rig.ended(whole.id).HasField("item")
    assert (len(runs), runs == [first.id]) == (1, was_ended)
    # The other version may still ask for its part again.
    assert was_ended or not is_done(rig.ledger.submit_part(whole, "Work", part, code))


def test_a_request_id_makes_a_retry_safe(rig):
    assert rig.submit("once") == rig.submit("once")
    with pytest.raises(InputError, match="different request"):
        rig.submit("once", feed_volume="1 L")


@pytest.mark.parametrize(
    ("error", "code", "message"),
    [(InputError("Row 3 is bad."), 3, "Row 3 is bad."), (KeyError("secret"), 13, "internal error")],
)
def test_failures_are_recorded_and_store_nothing(rig, error, code, message):
    def fail(request, job):
        raise error

    with rig.working(fail):
        record = rig.ended(rig.submit())
    assert (record.status.state, record.error.code) == (jobs_pb2.JOB_STATE_FAILED, code)
    assert message in record.error.message
    assert "secret" not in record.error.message
    assert rig.repository.next_version(KIND_RESULT, rig.name) == 1


def test_progress_shows_and_cancellation_stops_running_and_queued_jobs(rig):
    with rig.working(spin):
        running, queued = rig.submit(), rig.submit()
        until(lambda: rig.ledger.get(running).status.step == "Spinning")
        for job_id in (queued, running):
            rig.ledger.cancel(job_id)
            assert rig.ended(job_id).status.state == jobs_pb2.JOB_STATE_CANCELLED


def test_a_stopping_worker_hands_its_job_back(rig):
    job_id = rig.submit()
    with rig.working(spin):
        until(lambda: rig.ledger.get(job_id).status.step == "Spinning")
    assert rig.ledger.get(job_id).status.state == jobs_pb2.JOB_STATE_QUEUED
    with rig.working(succeed):
        assert rig.ended(job_id).status.attempts == 1


def test_an_outage_delays_a_job_without_failing_it(rig):
    outages = [UnavailableError("down")]

    def flaky(request, job):
        if outages:
            raise outages.pop()
        return succeed(request, job)

    with rig.working(flaky):
        assert rig.ended(rig.submit()).item.version == 1


@pytest.mark.parametrize(
    ("deaths", "state"),
    [(1, jobs_pb2.JOB_STATE_SUCCEEDED), (MAX_ATTEMPTS, jobs_pb2.JOB_STATE_FAILED)],
)
def test_the_sweep_requeues_a_lost_job_until_it_has_killed_too_many(rig, deaths, state):
    job_id = rig.submit()
    rig.backend.queue.take(rig.name, 5).finish()
    rig.abandon(job_id, deaths)
    rig.ledger.sweep(frozenset([rig.name]))
    with rig.working(succeed):
        assert rig.ended(job_id).status.state == state


def test_the_sweep_forgets_old_jobs(rig, monkeypatch):
    job_id = rig.submit()
    rig.ledger.cancel(job_id)
    rig.ledger.sweep(frozenset())
    assert job_id in rig.ledger.ids()
    monkeypatch.setattr(ledger_module, "RETENTION_S", -5)
    rig.ledger.sweep(frozenset())
    assert job_id not in rig.ledger.ids()


def test_a_restarted_sweep_reads_only_unfinished_jobs(rig, monkeypatch):
    *ended, unfinished = (rig.submit() for _ in range(6))
    for job_id in ended:
        rig.ledger.cancel(job_id)
    rig.ledger.sweep(frozenset())
    state, read = rig.backend.state, []
    monkeypatch.setattr(state, "get", lambda key, get=state.get: read.append(key) or get(key))
    Ledger(state, rig.backend.queue, lambda service: None).sweep(frozenset())
    assert (unfinished in read, set(read) & set(ended)) == (True, set())


def test_the_jobs_of_the_first_release_are_indexed(rig):
    job_id = rig.submit()
    rig.backend.queue.take(rig.name, 5).finish()
    for key in (f"open.{job_id}", f"listed.{job_id}", "index.version"):
        rig.backend.state.delete(key)
    restarted = Ledger(rig.backend.state, rig.backend.queue, lambda service: None)
    restarted.sweep(frozenset([rig.name]))
    assert (job_id in listed(restarted), rig.backend.queue.take(rig.name, 5).job_id) == (
        True,
        job_id,
    )


def test_a_draining_worker_finishes_its_job_and_takes_no_other(rig):
    draining, first, second = threading.Event(), rig.submit(), rig.submit()

    def work(request, job):
        draining.set()
        job.progress(0.5, "Going on")
        return succeed(request, job)

    Worker(rig.platform, Service((), {"Work": work}), rig.backend.queue, threading.Event()).run(
        draining
    )
    assert [is_done(rig.ledger.get(job_id)) for job_id in (first, second)] == [True, False]


def test_small_parts_are_grouped_and_a_new_one_redoes_only_its_group(rig):
    runs = []

    def whole_or_part(request, job):
        if request.batch_time:
            runs.append(request.batch_time)
            return {"own": request.batch_time}
        names = [f"n{n}" for n in range(101) if n != 50 or request.feed_volume]
        parts = [FitFluxRequest(batch_time=name) for name in names]
        values = job.parts("Work", parts, "Parts", (0, 1), [1 if n == "n7" else 0.1 for n in names])
        assert [value["own"] for value in values] == names
        return succeed(request, job)

    before = len(rig.ledger.ids())
    with rig.working(whole_or_part):
        for more in ("", "one more"):
            assert rig.ended(rig.submit(feed_volume=more)).HasField("item")
    assert (len(rig.ledger.ids()) - before < 30, 100 < len(runs) < 150) == (True, True)
