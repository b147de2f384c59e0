import itertools

import numpy as np
import pandas as pd
import pytest

from retentate.client import Client
from retentate.core.errors import InputError
from retentate.data_ingest.domain.reader import read_table
from retentate.declared.options import ReadOptions
from retentate.distillation_model.domain.calibration import calibrate
from retentate.distillation_model.domain.case import example_case
from retentate.distillation_model.domain.comparison import relative_error_pct, try_method
from retentate.distillation_model.domain.runs import read_runs
from retentate.simulate.still import Still

NAMES, CASE = ["d1_f", "d2_f", "omega3_d2"], example_case()
NINE = np.array(list(itertools.product((100, 110, 120), (120, 130, 140))), float)
REGION = np.random.default_rng(0).uniform((100, 120), (120, 140), (60, 2))
STILL = Still.drawn(100)


def runs_of(text, feed_is_known=False):
    text = text if isinstance(text, str) else text.to_csv(index=False)
    return read_runs(
        read_table(text.encode(), "runs.csv", ReadOptions()), CASE, feed_is_known=feed_is_known
    )


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    with Client(home=tmp_path_factory.mktemp("home")) as client:
        hot = STILL.runs(np.vstack([NINE, [110, 150]]), 0.01)
        case = tmp_path_factory.mktemp("case") / "case.toml"
        feed = zip(CASE.components, STILL.feed, strict=True)
        case.write_text(
            'max_temperature = "140 degC"\n'
            + "".join(f'[[component]]\nname = "{c.name}"\nmass_fraction = {x}\n' for c, x in feed)
        )
        yield client, client.distill.fit(hot, name="still", case=case)


def test_five_runs_predict_the_whole_region():
    errors = []
    for still in map(Still.drawn, range(100, 106)):
        model = calibrate(
            CASE, runs_of(still.runs(NINE[::2], 0.01)), feed_is_known=False, corrected=True
        )
        errors.append(
            relative_error_pct(model.values(NAMES, REGION), still.runs(REGION)[NAMES].to_numpy())
        )
    assert np.mean(errors) < 1.25


def test_predictions_balance_and_stay_in_bounds_far_outside(fitted):
    client, model = fitted
    far = np.array([[20, 20], [300, 300], [20, 300]])
    found = client.predict(
        model, pd.DataFrame(np.vstack([REGION, far]), columns=["t1_degc", "t2_degc"])
    )
    assert (found.d1_f + found.d2_f + found.r2_f).tolist() == pytest.approx(
        [1] * len(found), abs=1e-9
    )
    assert found.iloc[:, 2:-1].stack().between(0, 1).all()
    assert found.extrapolated.tolist() == [False] * 60 + [True] * 3
    truth = STILL.runs(REGION)
    assert all(
        truth[n].between(found[f"{n}_low"][:60], found[f"{n}_high"][:60]).all() for n in NAMES
    )


def test_the_report_has_the_front_below_the_degradation_limit(fitted, tmp_path):
    client, model = fitted
    page = client.open("still").write(tmp_path).read_text("utf-8")
    assert all(words in page for words in ("Purity against yield", "Streams", "above 140 °C"))
    front = pd.read_csv(tmp_path / "front.csv").sort_values("d2_f")
    assert front.t2_degc.max() == pytest.approx(140)
    assert front.omega3_d2.is_monotonic_decreasing
    errors = model.tables["comparison"].set_index("method").left_out_error_pct
    assert errors.hybrid < min(2, errors.a, errors.b)
    hotter = client.optimize(model, maximize="d2_f=0:1", bounds="t2_degc=120:150")
    assert hotter.summary["best"]["t2_degc"] == pytest.approx(150)


def test_a_network_learns_any_fractions_and_predicts_when_stored(client):
    runs = STILL.runs(NINE).assign(epa_d2=lambda frame: 0.6 * frame.omega3_d2)
    runs.loc[0, "epa_d2"] = np.nan
    model = client.distill.fit(runs, method="b-residue")
    assert client.predict(model, runs).epa_d2[1:].tolist() == pytest.approx(
        runs.epa_d2[1:].tolist(), rel=0.03
    )


def test_alternative_b_needs_the_residue_to_see_the_first_stage():
    runs = runs_of(STILL.runs(NINE))
    r = {
        m: try_method(m, CASE, runs, 0, lambda *_: None, feed_is_known=False).scores(runs)["r"]
        for m in ("a", "b", "b-residue")
    }
    assert r["b"] < 0.95 < 0.99 < min(r["a"], r["b-residue"])


def test_percentages_and_other_spellings_read_alike():
    plain = runs_of("t1_degc,t2_degc,d1_f,d2_f\n100,120,0.1,0.3\n110,130,,0.35\n120,140,0.4,0.25\n")
    typed = runs_of(
        "Run;T1 (°F);T2 [°C];D1/F;D2/F "
        "(%)\n1;212;120;10;30\n2;230;130;n/a;35,0\n3;248;140;40;25\n4;230;125;;\n"
    )
    assert np.allclose(typed.values, plain.values, equal_nan=True)
    assert np.allclose(typed.temperatures_degc, plain.temperatures_degc)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("110,130,0.6,0.5,0.3", "Row 5 .* more than was fed"),
        ("110,130,0.2,0.3,1.2", "Row 5 .* omega3_d2 below 0 or above"),
        ("110,130,-0.1,0.3,0.2", "Row 5 .* d1_f below 0"),
        ("383,403,0.2,0.3,0.2", "Row 5 .* temperature"),
        ("110,130,0.2,0.5,0.9", "Row 5 .* more omega3 than the feed's 29.3%"),
    ],
)
def test_an_impossible_run_is_refused_by_its_row(row, message):
    with pytest.raises(InputError, match=message):
        runs_of(STILL.runs(NINE[:3]).to_csv(index=False) + row, feed_is_known=True)


def test_the_uncalibrated_example_says_what_it_is(client, tmp_path):
    result = client.distill.simulate(temperatures=["110 degC", "408.15 K"])
    streams = result.tables["streams"].set_index("stream")
    assert streams.purity.feed == pytest.approx(0.293)
    assert streams.recovery[["D1", "D2", "R2"]].sum() == pytest.approx(1)
    assert "built-in example" in result.write(tmp_path).read_text("utf-8")
    (tmp_path / "case.toml").write_text(client.distill.example(), "utf-8")
    again = client.distill.simulate(
        case=tmp_path / "case.toml", temperatures=["110 degC", "135 degC"]
    )
    assert np.allclose(again.tables["streams"].purity, streams.purity)


def test_columns_that_are_not_read_may_share_a_name():
    runs = STILL.runs(NINE).assign(**{"Feed (g)": 500, "Feed (mL)": 550})
    assert runs_of(runs).names == NAMES
    with pytest.raises(InputError, match="has both"):
        runs_of(runs.assign(**{"D2/F": 0.2}))


def test_runs_with_other_stages_than_the_case_are_refused():
    runs = STILL.runs(NINE)
    with pytest.raises(InputError, match="for 3 stages, and the case has 2"):
        runs_of(runs.assign(t3_degc=150, d3_f=0.05))
    with pytest.raises(InputError, match=r"for 1 stage, .* `case`"):
        runs_of(runs[["t1_degc", "d1_f"]])
    assert "T3 was not used" in runs_of(runs.assign(T3=25)).notes[0]
