"""Monitors outlast kills, and are checked, backed up, restored and cleaned."""

import itertools
import shutil

import pandas as pd
import pytest

from retentate.adapters.folder import FolderStore
from retentate.client import Client
from retentate.core.errors import StorageError
from tests.monitors.trains import fouling, started
from tests.servers import retentate


def files(home, pattern="*"):
    return [file for file in (home / "monitor-data").rglob(pattern) if file.is_file()]


def test_a_kill_at_any_write_loses_nothing_that_was_acknowledged(tmp_path, monkeypatch):
    log = fouling(50)
    with Client(home=tmp_path / "start") as client:
        started(client, log[100:900])
    for fatal in itertools.count(2):  # the first write is the append itself
        home, writes = (
            shutil.copytree(tmp_path / "start", tmp_path / str(fatal)),
            itertools.count(1),
        )

        def dying(write, fatal=fatal, writes=writes):
            def attempt(*arguments):
                if next(writes) >= fatal:
                    raise StorageError("killed")
                return write(*arguments)

            return attempt

        with Client(home=home) as client:
            with monkeypatch.context() as patch:
                for name in ("put", "delete"):
                    patch.setattr(FolderStore, name, dying(getattr(FolderStore, name)))
                try:
                    client.monitors.append("uf", pd.concat([log[:200], log[800:]]))
                    break
                except StorageError:
                    pass
            assert client.monitors.all()[0].readings == len(log)
            assert client.monitors.update("uf").is_up_to_date
            pd.testing.assert_frame_equal(client.monitors.readings("uf"), log, check_dtype=False)
    assert fatal > 6


def test_analyses_and_small_appends_do_not_pile_up(client, tmp_path):
    log = fouling(20)
    started(client, log[:-20])
    for row in range(len(log) - 20, len(log)):
        client.monitors.append("uf", log[row : row + 1])
    assert (
        len(files(tmp_path / "home")) <= 5
    )  # two periods at most, and the status, analysis and history
    client.monitors.remove("uf")
    assert (client.monitors.all(), files(tmp_path / "home")) == ([], [])


def test_check_backup_restore_and_clean(client, tmp_path):
    home, log = tmp_path / "home", fouling(70)
    env = {"RETENTATE_HOME": str(home)}
    started(client, log[:-1])
    retentate("store", "backup", tmp_path / "backup", env=env)
    client.monitors.append("uf", log[-1:])
    client.monitors.record("uf", "a note")
    retentate("store", "backup", tmp_path / "backup", env=env)

    first, *_, last = sorted(files(home, "pieces/*"))
    first.write_bytes(first.read_bytes()[:-1])
    assert "monitor uf" in retentate("store", "check", env=env, code=1).stderr
    client.monitors.append("uf", log[-1:])
    assert client.monitors.all()[0].state == "stale"
    last.unlink()
    retentate("store", "restore", tmp_path / "backup", env=env)
    assert client.monitors.update("uf").state == "ok"

    retentate(
        "store", "restore", tmp_path / "backup", env={"RETENTATE_HOME": str(tmp_path / "new")}
    )
    with Client(home=tmp_path / "new") as other:
        assert [own.event for own in other.monitors.get("uf").definition.events] == ["a note"]
        pd.testing.assert_frame_equal(other.monitors.readings("uf"), log, check_dtype=False)
        other.monitors.remove("uf")
        other.monitors.add("uf", "uf")
    clash = retentate("store", "restore", tmp_path / "new", env=env, code=2)
    assert "monitor uf" in clash.stderr

    shutil.copytree(
        next((tmp_path / "new/monitor-data").glob("*/status")).parent,
        home / "monitor-data" / ("0" * 32),
    )
    retentate("store", "clean", "--older-than", "0.001 s", env=env)
    assert not [file for file in files(home) if "0" * 32 in str(file)]
    retentate("store", "check", env=env)


def test_a_later_format_is_refused_by_name(client, tmp_path):
    started(client, fouling(10))
    [file] = (tmp_path / "home/monitors").glob("*/*")
    file.write_bytes(file.read_bytes().replace(b"monitor 1 ", b"monitor 2 ", 1))
    with pytest.raises(StorageError, match="Upgrade Retentate"):
        client.monitors.get("uf")
