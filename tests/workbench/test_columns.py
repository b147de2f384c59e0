"""A form is filled in with the right column, or with none."""

import pandas as pd
import pytest

from retentate.core.units import unit_in_header
from retentate.declared.forms import ANALYSES
from retentate.simulate.batches import recovery_log
from retentate.simulate.filters import FILTERS, pmax_test, vmax_test
from retentate.v1.catalog_pb2 import KIND_DATASET, Item
from retentate.workbench.columns import filled_in, repeated_headers, roles_in
from retentate.workbench.remembered import described_alike, last_settings
from retentate.workbench.suggestions import offers


def table(header):
    types = {"date": "timestamp", "step": "text"}
    columns = [
        {"name": n, "unit": unit_in_header(n), "type": types.get(n, "number")}
        for n in header.split(",")
    ]
    return Item(kind=KIND_DATASET, name="log", version=1, columns=columns)


@pytest.mark.parametrize(
    ("rpc", "header", "expected"),
    [
        ("FitFlux", "t (s),Feed flow (L/h),Permeate mass (g),Feed pressure (bar)", "time:0 mass:2"),
        ("FitFlux", "date,Elapsed (min),Weight,TMP setpoint (bar)", "time:1 mass:2"),
        ("FitFlux", "date,Weight A (g),Weight B (g),Tank volume (L),Room temp (degC)", "time:0"),
        ("FitFlux", "t (s),J (LMH),Chiller temp (degC)", "time:0 flux:1"),
        (
            "FitFlux",
            "t (s),J (LMH),CPU temp (degC),Feed temp (degC)",
            "time:0 flux:1 temperature:3",
        ),
        (
            "AnalysePlant",
            "date,cycle time (min),flux_lmh,tmp_bar,feed_pressure_bar",
            "time:0 flux:2 pressure:3",
        ),
        (
            "AnalysePlant",
            "date,J (LMH),Pressure feed (bar),Retentate (bar),Permeate (bar)",
            "time:0 flux:1 feed_pressure:2 retentate_pressure:3 permeate_pressure:4",
        ),
        (
            "NormaliseRo",
            "date,feed antiscalant (mg/L),raw TDS (mg/L),feed valve (%)",
            "time:0 feed_salinity:2",
        ),
        ("NormaliseRo", "date,feed 1 (bar),feed 2 (bar)", "time:0 feed_pressure:1,2"),
        ("NormaliseRo", "date,RO1 feed (bar),RO2 feed (bar)", "time:0"),
        (
            "NormaliseRo",
            "date,Pf (bar),Qp (m3/h),J (LMH)",
            "time:0 feed_pressure:1 permeate_flow:2",
        ),
        ("FitSurface", "Time,Temp,Block,Yield", "block:2"),
        ("TrainModel", "line_days,TMP (bar)", ""),
        ("NormaliseRo", "date,feed header (bar),filter inlet (bar)", "time:0"),
    ],
)
def test_what_is_filled_in(rpc, header, expected):
    names, pairs = header.split(","), (pair.split(":") for pair in expected.split())
    wanted = {keyword: [names[int(n)] for n in places.split(",")] for keyword, places in pairs}
    assert filled_in(ANALYSES[rpc], table(header)) == wanted


@pytest.mark.parametrize(
    ("header", "command"),
    [
        ("date,flux (LMH),feed pressure (bar),feed TDS (mg/L)", "flux ro"),
        ("time (min),volume (mL),flux (LMH),pressure (psi)", "flux size"),
        ("time (min),mass (g),step", "flux recovery"),
        ("time (min),flux (LMH),tmp (bar)", "flux plant"),
        ("Run,Time (min),TMP (bar),Flux (LMH)", "rsm fit"),
        ("Time,Temp,Yield", "rsm fit"),
        ("A t,A Weight,B t,B Weight", "flux compare"),
        ("Polymer (wt%),Flux (LMH),Rejection (%)", "rsm fit"),
        ("date,FIT2 (m3/h),TMP (bar)", "flux plant"),
    ],
)
def test_the_right_analysis_is_among_the_first_three(client, header, command):
    cells = {"date": pd.date_range("2025-01-01", periods=9), "step": "water"}
    if "FIT2" in header:  # too short to be a plant's by its length alone
        cells["date"] = pd.date_range("2025-01-01", periods=9, freq="min")
    frame = pd.DataFrame({name: cells.get(name, range(1, 10)) for name in header.split(",")})
    assert command in likely(client, frame)[:3]


def likely(client, frame):
    return [analysis.command for analysis, _ in offers(client, client.data.upload(frame))[0]]


def test_what_the_log_shows_leads(client):
    protocol = recovery_log(0)[0].drop(columns="phase")
    assert likely(client, protocol)[0] == "flux recovery"
    assert likely(client, pmax_test(next(iter(FILTERS)), 0).log)[0] == "flux size"
    assert likely(client, vmax_test(next(iter(FILTERS)), 0).log)[0] == "flux fit"


def test_what_a_plant_works_out_for_each_stage_gets_no_role():
    header = "date,stage_1_net_driving_press,stage_2_net_driving_press,MBR.BATCH_VOLUME"
    assert roles_in(table(header)) == {"date": "time"}


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ("A 1 t (s),A 1 J (LMH),B t (s),B J (LMH)", {"t (s)": "s", "J (LMH)": "LMH"}),
        ("A time (s),A mass (g),B time (min),B mass (g)", {}),
        ("feed flow,feed pressure,brine flow,brine pressure", {}),
    ],
)
def test_runs_side_by_side_are_known_by_their_headers(header, expected):
    assert repeated_headers(table(header)) == expected


def test_a_unit_for_one_table_does_not_replace_what_another_states(client):
    tables = [
        client.data.upload(pd.DataFrame({time: [1, 2], "x": [3, 4]}), name=f"alike{n}")
        for n, time in enumerate(["time", "time", "time (min)"])
    ]
    described = described_alike(client, tables, {"time": "s"})
    assert [item.columns[0].unit for item in described] == ["s", "s", "min"]


def test_a_table_gets_its_own_area_before_that_of_a_later_one_like_it(client):
    minutes = pd.Series(range(40))
    frame = pd.DataFrame({"t (min)": minutes, "own (g)": 50 * ((1 + minutes / 9) ** 0.5 - 1)})
    tables = [client.data.upload(frame * n, name=f"own{n}") for n in (1, 2, 3)]
    for item, area in zip(tables, ["10 cm2", "20 cm2"], strict=False):
        client.flux.fit(item, time="t", mass="own", area=area)
    areas = [last_settings(client, ANALYSES["FitFlux"], item)[0]["area"] for item in tables]
    assert areas == [["10 cm2"], ["20 cm2"], ["20 cm2"]]
