"""Every declared option reaches its request and is used, and every result comes back typed."""

import re
import shutil
from dataclasses import fields

import grpc
import numpy as np
import pandas as pd
import pytest
import typer
from google.rpc.error_details_pb2 import BadRequest
from google.rpc.status_pb2 import Status

from retentate.cli.main import app
from retentate.client import Client
from retentate.client.analyses import Analyses
from retentate.core import records
from retentate.core.errors import InputError, StorageError
from retentate.declared import options
from retentate.declared.forms import ANALYSES, RESULT_TYPES
from retentate.runtime import provenance
from retentate.runtime.status import DETAILS_HEADER
from retentate.runtime.validation import holder_of
from retentate.simulate.plant import plant_log
from retentate.simulate.still import Still
from retentate.v1 import catalog_pb2, catalog_pb2_grpc, flux_model_pb2, flux_model_pb2_grpc
from tests.servers import ROOT, served

# Words for the options that have a syntax of their own. The rest take any.
WORDS = {
    "case": ROOT / "pyproject.toml",
    "hidden": "4,5",
    "factors": "b=1:3",
    "integers": "a",
    "transform": "ln",
    "units": "b=g",
    **dict.fromkeys(("maximize", "minimize", "bounds", "limits"), "a=0:4"),
    **dict.fromkeys(("targets", "weights", "importances", "fixed"), "a=2"),
}
ALWAYS = {
    "rsm design": ["--factor", "a=1:2"],
    "rsm fit": ["--factor", "a=1:2"],
    "rsm augment": ["--factor", "a=1:2"],
    "optimize": ["--maximize", "a"],
    "sem tiles": ["--out", "unused"],
}
LOG = pd.DataFrame({"t (min)": range(9), "J (LMH)": [100 - n for n in range(9)]})


class Built(BaseException):
    """Stops a command once it has made its request."""


def words_for(option):
    value = [str(WORDS.get(option.keyword, 7))] * (option.kind != "switch")
    return [f"--{option.flag}"] * (not option.argument) + value


@pytest.mark.parametrize("analysis", ANALYSES.values(), ids=lambda analysis: analysis.command)
def test_each_flag_reaches_its_own_field(analysis, monkeypatch):
    build, read, command = Analyses._request, {}, typer.main.get_command(app)

    def stop(*arguments):
        raise Built(build(*arguments))

    monkeypatch.setattr(Analyses, "_request", stop)
    monkeypatch.setattr(Analyses, "_stored", lambda _, data, *rest: read.update(rest[-1]) or data)
    monkeypatch.setattr("retentate.client.syntax.Syntax.answers", lambda _, answers: [])

    def sent(*words):
        needed = [
            word for o in analysis.options if o.required and not o.syntax for word in words_for(o)
        ]
        needed += ["7"] * (analysis.command == "gan score") + ALWAYS.get(analysis.command, [])
        with pytest.raises(Built) as stopped:
            command([*analysis.command.split(), *needed, *words], standalone_mode=False)
        return {o.path: getattr(*holder_of(stopped.value.args[0], o)) for o in analysis.options}

    bare = sent()
    for option in analysis.options:
        if option.required and not option.syntax:
            assert bare[option.path], option.flag
        elif not option.argument or option.keyword == "more":
            full = sent(*words_for(option))
            assert [path for path in bare if full[path] != bare[path]] == [option.path], option.flag
    for option in analysis.reading:
        sent(*words_for(option))
        assert read[option.keyword] in (True, 7, "7", ["7"], {"b": "g"}), option.flag


def test_the_services_use_every_option():
    source = "".join(path.read_text("utf-8") for path in (ROOT / "services").rglob("*.py"))
    declared = {
        f.name for n, kind in vars(options).items() if n.endswith("Options") for f in fields(kind)
    }
    assert len(declared) > 100
    assert {name for name in declared if not re.search(rf'[."]{name}\b', source)} == {
        "request_id",  # the ledger's
        "restarts",  # which goes into a Recipe with the rest of its message
    }


@pytest.mark.parametrize(
    ("faulty", "message"),
    [
        ({"area": "3 kg"}, "`area`"),
        ({"area": "-3 m2"}, "`area` '-3 m2' must be greater than zero"),
        ({"flux": "K"}, "no column 'K'"),
        ({"batch_time": "1 h"}, "`batch_time` needs `batch_volume`"),
    ],
)
def test_a_faulty_request_is_never_queued(client, faulty, message):
    client.data.upload(LOG, name="log")
    with pytest.raises(InputError, match=message):
        client.flux.fit("log", **{"time": "t", "flux": "J"} | faulty)
    assert client.jobs.all() == []


def test_a_grpc_client_gets_typed_results_and_the_field_at_fault(tmp_path):
    home = tmp_path / "home"
    with Client(home=home) as client:
        columns = {"time": "timestamp", "flux": "flux_lmh", "pressure": "tmp_bar"}
        plant = client.flux.plant(
            plant_log(days=3, irreversible_per_day=0.2),
            tmp_limit="0.3 bar",
            name="plant",
            **columns,
        )
        days = plant.summary["days_to_limit"]["value"]
        assert plant.details.days_to_limit.value == days > 0
    with (
        served("all", {"RETENTATE_HOME": str(home)}) as (_, address),
        grpc.insecure_channel(address) as channel,
    ):
        result = catalog_pb2_grpc.CatalogServiceStub(channel).GetResult(
            catalog_pb2.GetItemRequest(kind=plant.item.kind, reference="plant")
        )
        log = {"dataset": plant.item.inputs[0].rpartition("/")[2], "area": "3 kg", **columns}
        with pytest.raises(grpc.RpcError, match=r"`log\.area`") as refused:
            flux_model_pb2_grpc.FluxModelServiceStub(channel).AnalysePlant(
                flux_model_pb2.AnalysePlantRequest(log=log)
            )
    assert result.details.Unpack(details := flux_model_pb2.PlantResult())
    assert details.days_to_limit.value == days
    status = Status.FromString(dict(refused.value.trailing_metadata())[DETAILS_HEADER])
    bad = BadRequest()
    assert any(detail.Unpack(bad) for detail in status.details)
    assert [violation.field for violation in bad.field_violations] == ["log.area"]


def test_each_type_of_result_has_its_own_version(client, monkeypatch):
    old = client.flux.fit(LOG, time="t", flux="J", name="old")
    client.plan_cleaning(old, downtime="1 min", name="cycle")
    with monkeypatch.context() as newer:
        newer.setitem(RESULT_TYPES, "fouling", ("FoulingResult", 2))
        newer.setitem(records.UPGRADES, ("fouling", 1), lambda stored: stored | {"end_min": 77.0})
        client.flux.fit(LOG, time="t", flux="J", name="new")
        assert [client.open(name).details.end_min for name in ("old", "new")] == [77, 8]
    with pytest.raises(StorageError, match=r"version 2 of the type fouling.*Upgrade Retentate"):
        client.plan_cleaning("new", downtime="1 min")
    assert client.open("old").details.end_min == 8
    assert client.open("cycle").details


def test_stored_settings_include_the_defaults(client):
    settings = client.flux.fit(LOG, time="t", flux="J").summary["settings"]
    assert settings["thresholds"] == ["80%", "50%", "25%"]


def test_changed_code_reuses_no_work(tmp_path, monkeypatch):
    copy = shutil.copytree(ROOT / "services/retentate/optimizer", tmp_path / "optimizer")
    find = provenance.find_spec
    moved = type("Spec", (), {"origin": copy / "__init__.py"})
    digest = provenance.code_digest.__wrapped__
    installed = digest("optimizer")
    monkeypatch.setattr(provenance, "find_spec", lambda n: moved if "optimizer" in n else find(n))
    assert digest("optimizer") == installed
    (copy / "service.py").write_text("changed = True")
    assert digest("optimizer") != installed


def test_reading_a_result_starts_and_stores_nothing(client):
    settings = np.array([[100, 120], [100, 140], [110, 130], [120, 120], [120, 140.0]])
    result = client.distill.fit(Still.drawn(0).runs(settings, 0.01))
    before = (len(client.jobs.all()), len(client.results.all()))
    assert len(result.tables["front"]) > 5
    assert result._repr_html_().startswith(
        '<iframe sandbox="allow-scripts allow-downloads" srcdoc="&lt;!'
    )
    assert (len(client.jobs.all()), len(client.results.all())) == before
