"""`retentate jobs ...`"""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from retentate.cli.options import Json, Out
from retentate.cli.terminal import deliver, say, say_json, say_table, session
from retentate.core.wording import joined

if TYPE_CHECKING:
    from retentate.client.jobs import JobInfo

app = typer.Typer(help="Running and recent jobs.\n\nExample: retentate jobs list")
JobId = Annotated[str, typer.Argument(metavar="ID", help="An id from `jobs list`.")]


@app.command("list")
def list_jobs(json: Json = False) -> None:
    """List jobs, oldest first.

    Example: retentate jobs list
    """
    with session() as client:
        jobs = client.jobs.all()
    if json:
        say_json([asdict(job) for job in jobs])
    else:
        _tabulate(jobs)


@app.command()
def show(job: JobId, json: Json = False) -> None:
    """Show a job's state and progress.

    Example: retentate jobs show 3f2a9c41d07be5586a10
    """
    with session() as client:
        info = client.jobs.get(job)
    if json:
        say_json(asdict(info))
    else:
        _tabulate([info])


@app.command()
def wait(
    job: JobId,
    json: Json = False,
    out: Out = None,
) -> None:
    """Wait for a job, and show its result. If its command was killed, this resumes the job.

    Example: retentate jobs wait 3f2a9c41d07be5586a10 --out out/
    """
    deliver(lambda client: client.jobs.wait(job), out, as_json=json)


@app.command()
def cancel(job: JobId) -> None:
    """Stop a job.

    Example: retentate jobs cancel 3f2a9c41d07be5586a10
    """
    with session() as client:
        client.jobs.cancel(job)
        state = client.jobs.get(job).state
    say("The job is stopping." if state == "running" else f"The job has ended: {state}.")


def _tabulate(jobs: list["JobInfo"]) -> None:
    rows = [
        (
            job.id,
            job.created[:19],
            job.method,
            joined([reference for _, reference in job.inputs], 3) if job.inputs else job.name,
            job.state,
            f"{job.progress:.0%}",
            job.error or job.step,
        )
        for job in jobs
    ]
    say_table(("Id", "Started (UTC)", "Job", "Input", "State", "Done", "Detail"), rows)
