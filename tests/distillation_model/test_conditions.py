import itertools

import numpy as np
import pandas as pd
import pytest

from retentate.core.errors import InputError
from retentate.distillation_model.domain.case import example_case
from retentate.distillation_model.domain.comparison import relative_error_pct
from retentate.distillation_model.domain.evaporator import distillates
from retentate.simulate.still import Still

NAMES, STILL = ["d1_f", "d2_f", "omega3_d2"], Still.drawn(100)
CODED = np.array([*itertools.product((-1, 1), repeat=3), (0, 0, 0)])
NINE = (110, 130, 0.1) + (10, 10, 0.05) * CODED
STRIPPING = """
product = "toco"
feed_rate = "0.5 kg/h"
stage = [{temperature_range = ["145 degC", "185 degC"], pressure = "0.1 Pa", area = "0.004 m2"}]
""" + "".join(
    f'[[component]]\nname = "{name}"\nproduct = {product}\nmass_fraction = {share}\n'
    f'molar_mass = "{mass} g/mol"\nvapour_pressure = "{pa} Pa"\nat = "150 degC"\nenthalpy = "110 kJ/mol"\n'
    for name, product, share, mass, pa in [
        ("acid", "false", 0.5, 280, 8),
        ("alpha", "true", 0.2, 430, 0.3),
        ("oil", "false", 0.3, 850, 1e-5),
    ]
)


@pytest.mark.parametrize(("header", "scale"), [("feed_rate_kg_h", 1), ("Feed flow (mL/min)", 18.5)])
def test_nine_runs_with_the_feed_rate_varied(client, header, scale):
    def named(table):
        return table.assign(**{header: table.pop("feed_rate_kg_h") * scale})

    model = client.distill.fit(
        named(STILL.runs(NINE[:, :2], 0.01, NINE[:, 2])).assign(Operator="x")
    )
    region = np.random.default_rng(0).uniform(NINE[0], NINE[7], (60, 3))
    truth = named(STILL.runs(region[:, :2], 0, region[:, 2]))
    found = client.predict(model, truth.drop(columns=NAMES))
    assert relative_error_pct(found[NAMES].to_numpy(), truth[NAMES].to_numpy()) < 2
    assert model.details.fit.notes == ["The column Operator was not used."]
    assert header in model.tables["front"]


def test_one_stage_at_several_pressures_needs_no_case(client):
    def run(temperature_degc, pressure_mbar):
        case = example_case(1)
        stage = case.stages[0].model_copy(update={"pressure_pa": 100 * pressure_mbar})
        distillate = distillates(
            case.model_copy(update={"stages": [stage]}), np.array([[temperature_degc]])
        )[0, 0]
        return (
            temperature_degc,
            pressure_mbar,
            distillate.sum(),
            distillate[2:4].sum() / distillate.sum(),
        )

    columns = ["Temperature (°C)", "Pressure (mbar)", "D/F", "Purity D"]
    runs = pd.DataFrame(
        itertools.starmap(run, itertools.product((115, 125, 135), (0.1, 0.4, 1))), columns=columns
    )
    model = client.distill.fit(runs)
    found = client.predict(model, pd.DataFrame({"t1_degc": [130], "Pressure (Pa)": [20]}))
    assert (found.d1_f[0], found.omega3_d1[0]) == pytest.approx(run(130, 0.2)[2:], rel=0.02)
    with pytest.raises(InputError, match="distillate or of the residue"):
        client.distill.fit(runs.rename(columns={"Purity D": "Purity"}))
    with pytest.raises(InputError, match="unit of Pressure"):
        client.distill.fit(runs.rename(columns={"Pressure (mbar)": "Pressure"}))


def test_the_examples_cap_does_not_apply_to_hotter_runs(client):
    runs = STILL.runs(NINE[::2, :2], 0.01)
    model = client.distill.fit(runs.assign(t1_degc=runs.t1_degc + 45, t2_degc=runs.t2_degc + 50))
    best = client.optimize(model, maximize="omega3_d2").summary["best"]
    assert (best["t1_degc"], best["t2_degc"]) == (165, 190)
    assert len(model.tables["front"]) > 5


def test_the_residue_is_the_product_of_stripping(client, tmp_path):
    (case := tmp_path / "case.toml").write_text(STRIPPING)
    simulated = client.distill.simulate(case=case)
    assert (simulated.details.yield_, simulated.details.purity) == ("r1_f", "toco_r1")
    curves = simulated.tables["curves"]
    model = client.distill.fit(curves[["t1_degc", "d1_f", "toco_r1"]][::5], case=case)
    peak = curves.t1_degc[curves.toco_r1.idxmax()]
    assert client.optimize(model, maximize="toco_r1").summary["best"]["t1_degc"] == pytest.approx(
        peak, abs=2
    )
    assert model.tables["front"].t1_degc.max() == pytest.approx(peak, abs=2)
