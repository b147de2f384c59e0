"""DataFrames, stored names, and the room that uploads share."""

import datetime
import threading

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from retentate.client import Client
from retentate.core.errors import InputError, OverloadedError
from retentate.data_ingest.budget import Budget
from tests.reading import forms
from tests.servers import retentate


def test_a_dataframe_keeps_its_types(client):
    times = pd.date_range("2025-10-26 00:00", periods=4, freq="h", tz="UTC").tz_convert(
        "Europe/Berlin"
    )
    frame = pd.DataFrame(
        {
            "lot": ["1.1", "1.10", "1.2", "1.3"],
            "module": ["1", "2", "1", "2"],
            "size": pd.Categorical([10, 30, 10, None]),
            "elapsed": pd.to_timedelta([0, 12, 24, 36], "h"),
            "single": np.float32([0.1, 0.2, np.inf, 1]),
            "count": pd.array([1, None, 3, 4], "Int64"),
            "mixed": [1.5, "Bad Input", 2, 3],
            "weight": ["1 g", "2 g", "3 g", "4 g"],
            "day": [datetime.date(2025, 1, 2)] * 4,
            7: [True, False, True, True],
        },
        index=times,
    )
    back = client.data.frame(frame).astype(object)
    back = back.where(back.notna(), None).to_dict("list")
    assert back == {
        "time": times.tolist(),
        "lot": ["1.1", "1.10", "1.2", "1.3"],
        "module": ["1", "2", "1", "2"],
        "size": ["10", "30", "10", None],
        "elapsed": frame.elapsed.tolist(),
        "single": [0.1, 0.2, None, 1],
        "count": [1, None, 3, 4],
        "mixed": [1.5, None, 2, 3],
        "weight": [1, 2, 3, 4],
        "day": [pd.Timestamp("2025-01-02")] * 4,
        "7": [True, False, True, True],
    }


def test_a_timedelta_is_a_time_and_a_categorical_a_category(client):
    minutes = np.arange(0, 3000, 100)
    log = pd.DataFrame(
        {"t": pd.to_timedelta(minutes, "min"), "J (LMH)": 90 / np.sqrt(1 + minutes / 900)}
    )
    assert client.flux.fit(log, time="t", flux="J").summary["end_min"] == pytest.approx(2900)
    runs = pd.DataFrame(
        {
            "cut": pd.Categorical([10, 30, 100] * 3),
            "p": np.repeat([1, 2, 3], 3),
            "y": np.arange(9) ** 2,
        }
    )
    factors = client.rsm.fit(runs, factors=["cut", "p"], responses=["y"], model="linear").summary[
        "factors"
    ]
    assert factors[0]["levels"] == ["10", "30", "100"]


def test_compressed_arrow_is_refused_before_it_is_unpacked():
    table = pa.table({"x": np.zeros(1000)})
    with pa.ipc.new_file(
        sink := pa.BufferOutputStream(),
        table.schema,
        options=pa.ipc.IpcWriteOptions(compression="zstd"),
    ) as writer:
        writer.write_table(table)
    with pytest.raises(InputError, match="compressed"):
        forms.read(data := bytes(sink.getvalue()))
    with pytest.raises(InputError, match="damaged"):
        forms.read(data[:60])


def test_options_are_never_ignored_for_a_stored_name(client, tmp_path):
    (tmp_path / "log.csv").write_text(forms.csv(forms.plant(0)))
    client.data.upload(tmp_path / "log.csv")
    plant = {"time": "time", "flux": "flux", "pressure": "tmp"}
    for call in (
        lambda: client.flux.plant("log", temprature="20 degC", **plant),
        lambda: client.flux.train("log", target="tmp", inputs=["flux"], temprature=""),
        lambda: client.rsm.fit("log", temprature=""),
        lambda: client.data.frame("log", temprature=""),
        lambda: client.sem.analyze("batch", temprature=""),
    ):
        with pytest.raises(InputError, match="no option temprature"):
            call()
    with pytest.raises(InputError, match="`time_zone` would read it differently"):
        client.flux.plant("log", time_zone="Asia/Tokyo", **plant)
    assert client.flux.plant("log", decimal="point", **plant).summary["inputs"] == ["log@1"]


def test_a_result_that_has_a_models_name_can_be_reported(tmp_path):
    env = {"RETENTATE_HOME": str(tmp_path)}
    with Client(home=tmp_path) as client:
        client.flux.fit(forms.plant(0, count=30), time="time", flux="flux", name="rig")
        client.flux.plant(forms.plant(0), time="time", flux="flux", pressure="tmp", name="rig")
    plain = retentate("report", "rig", env=env)
    assert "Flux went" in plain.stdout
    assert "--kind result" in plain.stderr
    assert "Irreversible fouling" in retentate("report", "rig", "--kind", "result", env=env).stdout


def test_an_upload_waits_for_room_and_is_refused_if_none_comes():
    budget, admitted = Budget(10), threading.Event()

    def second():
        with budget.share() as grow:
            grow(6, 30)
            admitted.set()

    with budget.share() as first, budget.share() as small:
        first(6, 0)
        threading.Thread(target=second).start()
        small(4, 0)
        with pytest.raises(OverloadedError):
            small(5, 0)
        assert not admitted.is_set()
    assert admitted.wait(30)
