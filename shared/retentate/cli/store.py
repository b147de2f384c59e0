"""`retentate store ...`, which works on the store itself: RETENTATE_HOME, or NATS and S3."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from retentate.cli.options import option
from retentate.cli.terminal import progress_bar, say
from retentate.core.errors import InputError, StorageError
from retentate.core.wording import counted, joined

if TYPE_CHECKING:
    from retentate.core.ports import Backend

app = typer.Typer(
    help="Back up, restore, check and clean the store.\n\nExample: retentate store backup backup/"
)
Folder = Annotated[
    Path, typer.Argument(metavar="DIR", help="A backup, or a laptop's RETENTATE_HOME.")
]
SkipConflicts = Annotated[
    bool,
    option(
        "Skip an item if the target has a different one with that name and version.",
        None,
        None,
        "--skip-conflicts",
    ),
]


@contextmanager
def _own_store(*, may_be_new: bool = False) -> Iterator["Backend"]:
    from retentate.adapters import server_backend
    from retentate.core.settings import load_settings
    from retentate.runtime.copying import is_store

    settings = load_settings()
    if settings.address_of("data-ingest") and not settings.s3_endpoint:
        raise InputError(
            "This command needs direct access to the store, and cannot work through a server. Set "
            "RETENTATE_NATS_URL and RETENTATE_S3_*, or unset RETENTATE_SERVER to use RETENTATE_HOME."
        )
    with closing(server_backend(settings)) as backend:
        if not (may_be_new or is_store(backend)):
            place, setting = (
                (f"the bucket {settings.s3_bucket}", "S3_BUCKET")
                if settings.s3_endpoint
                else (settings.home, "HOME")
            )
            raise InputError(
                f"There is no store in {place}: nothing was ever stored there. "
                f"Check RETENTATE_{setting}."
            )
        yield backend


def _copy(folder: Path, *, outwards: bool, skip_conflicts: bool) -> None:
    from retentate.adapters import embedded_backend
    from retentate.runtime.copying import copy_store, is_store

    with (
        _own_store(may_be_new=not outwards) as own,
        closing(embedded_backend(folder)) as other,
        progress_bar() as progress,
    ):
        source, target = (own, other) if outwards else (other, own)
        if not (outwards or is_store(other)):
            raise InputError(f"There is no store or backup in {folder}.")
        copied = copy_store(source, target, progress, skip_conflicts=skip_conflicts)
    say(f"Copied {counted(copied.items, 'item')} ({copied.size_bytes / 1e6:,.1f} MB).")
    if copied.skipped:
        say(
            f"Left out, because a different item has the same name and version: {joined(copied.skipped, 50)}."
        )
    if copied.mended:
        say(f"Mended: {joined(copied.mended, 50)}.")
    here, there = ("this store", str(folder)) if outwards else (str(folder), "this store")
    faults = {
        f"These are damaged in {here}, and were not copied": copied.damaged,
        f"These are damaged in {there}, and {here} cannot mend them": copied.unmended,
    }
    if any(faults.values()):
        raise StorageError(
            " ".join(f"{what}: {joined(titles, 50)}." for what, titles in faults.items() if titles)
        )


@app.command()
def backup(folder: Folder, skip_conflicts: SkipConflicts = False) -> None:
    """Add everything that is stored to a backup folder. Also check the backup, and repair it.

    Example: retentate store backup backup/
    """
    _copy(folder, outwards=True, skip_conflicts=skip_conflicts)


@app.command()
def restore(folder: Folder, skip_conflicts: SkipConflicts = False) -> None:
    """Add everything in a backup, or in a laptop's store, to this store. Also repair damaged items.

    Example: retentate store restore backup/
    """
    _copy(folder, outwards=False, skip_conflicts=skip_conflicts)


@app.command()
def check() -> None:
    """Check every stored file against its checksum. Exits with 1 if any is damaged or missing.

    Example: retentate store check
    """
    from retentate.runtime.copying import damaged_items

    with _own_store() as backend, progress_bar() as progress:
        count, damaged = damaged_items(backend, progress)
    if damaged:
        raise StorageError(f"Damaged: {joined(damaged, 50)}. Restore a backup, or delete them.")
    say(f"{counted(count, 'item')}, all whole.")


@app.command()
def clean(
    older_than: Annotated[
        str,
        option("Keep anything that was written or deleted within this time. Default: 24 h.", "Q"),
    ] = "24 h",
    dry_run: Annotated[
        bool, option("Only say how much would be freed.", None, None, "--dry-run")
    ] = False,
) -> None:
    """Free the space of deleted things. It is safe while jobs run.

    Example: retentate store clean --older-than "2 h"
    """
    from retentate.core.units import positive_quantity
    from retentate.runtime.cleaning import clean_store

    grace_s = positive_quantity(older_than, "s", "--older-than")
    with _own_store() as backend, progress_bar() as progress:
        freed = clean_store(backend, grace_s, progress, dry_run=dry_run)
    say(
        f"{'Would free' if dry_run else 'Freed'} {freed.size_bytes / 1e6:,.1f} MB in "
        f"{counted(freed.objects, 'file')}."
    )
    if freed.idle_jobs:
        say(
            f"Nobody is running {counted(len(freed.idle_jobs), 'unfinished job')}: "
            f"{joined(freed.idle_jobs, 10)}. The inputs were kept. To finish a job, run "
            "`retentate jobs wait ID`. To cancel it, run `retentate jobs cancel ID`."
        )
    if freed.unreadable:
        say(
            f"These items cannot be read: {joined(freed.unreadable, 10)}. Files that seem unused were "
            "kept, because they may belong to these items. Restore a backup, or delete what is damaged."
        )


@app.command()
def setup() -> None:
    """Give MinIO the bucket, the services' account, and an uploader for the inbox and the outbox.

    Needs MINIO_ROOT_USER, MINIO_ROOT_PASSWORD and RETENTATE_UPLOADER_SECRET_KEY, beside RETENTATE_S3_*.

    Example: retentate store setup
    """
    from retentate.adapters.minio_accounts import UPLOADER, set_up_accounts
    from retentate.core.settings import load_settings

    names = ("MINIO_ROOT_USER", "MINIO_ROOT_PASSWORD", "RETENTATE_UPLOADER_SECRET_KEY")
    if missing := [name for name in names if not os.environ.get(name)]:
        raise InputError(f"Set {joined(missing)}.")
    settings = load_settings()
    set_up_accounts(settings, *(os.environ[name] for name in names))
    say(
        f"The bucket {settings.s3_bucket} is ready, with the accounts {settings.s3_access_key} "
        f"and {UPLOADER}."
    )
