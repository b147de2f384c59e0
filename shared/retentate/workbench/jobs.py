"""The list of jobs, and following one."""

from dataclasses import replace

from starlette.responses import JSONResponse, Response

from retentate.client import Result
from retentate.client.jobs import JobInfo
from retentate.core.errors import CancelledError, InputError
from retentate.declared.forms import ANALYSES
from retentate.runtime.ledger import RECENT_JOBS
from retentate.workbench.pages import (
    Visit,
    address_of,
    go_to,
    in_words,
    link,
    page,
    route,
    with_query,
)
from retentate.workbench.suggestions import title_of


def _title(job: JobInfo) -> str:
    return title_of(ANALYSES[job.method]) if job.method in ANALYSES else "Read micrographs"


def _index(visit: Visit) -> Response:
    jobs = visit.client.jobs.recent()
    queued = [job for job in jobs if job.state == "queued"]
    # On a laptop, only waiting for it resumes a job that stopped with an earlier workbench.
    if queued and visit.text("live") and visit.client.embedded:
        visit.client.jobs.poll(queued[-1].id)
    shown = [_reworded(job, visit) for job in jobs]
    return page("jobs", jobs=shown, most=RECENT_JOBS, title_of=_title)


def _reworded(job: JobInfo, visit: Visit) -> JobInfo:
    """A listing's errors name the request's fields, and a form has other labels."""
    error = job.state == "failed" and visit.client.jobs.poll(job.id)
    return replace(job, error=in_words(error)) if isinstance(error, InputError) else job


def _form(visit: Visit) -> str:
    return form if (form := visit.text("form")).startswith(link("/run/")) and "?" in form else ""


def _job(visit: Visit) -> Response:
    state = visit.client.jobs.poll(job_id := visit.path["job"])
    if isinstance(state, Result):
        return go_to(address_of(state.item))
    if isinstance(state, InputError) and _form(visit):
        return go_to(f"{_form(visit)}&failed={job_id}")
    job = state if isinstance(state, JobInfo) else visit.client.jobs.get(job_id)
    error = "" if isinstance(state, JobInfo) else in_words(state)
    return page(
        "job",
        job=job,
        title=_title(job),
        error=error,
        was_cancelled=isinstance(state, CancelledError),
        form=_form(visit),
    )


def _progress(visit: Visit) -> Response:
    if isinstance(state := visit.client.jobs.poll(visit.path["job"]), JobInfo):
        return JSONResponse(
            {"progress": state.progress, "step": state.step or "Waiting for a worker"}
        )
    return JSONResponse({"done": True})


def _cancel(visit: Visit) -> Response:
    visit.client.jobs.cancel(visit.path["job"])
    if visit.text("listed"):
        return go_to(link("/jobs"))
    return go_to(with_query(link(f"/jobs/{visit.path['job']}"), form=_form(visit)))


ROUTES = [
    route("/jobs", _index),
    route("/jobs/{job}", _job),
    route("/jobs/{job}/progress", _progress),
    route("/jobs/{job}/cancel", _cancel, "POST"),
]
