"""Tables as they stand in a laboratory's notebook: with slips, labels and files in any order."""

import numpy as np
import pandas as pd
import pytest

FLUX = {"time": "t", "flux": "J"}
MINUTES = np.arange(0, 61.0, 5)


def cake_l_m2(minutes, rate=0.05, first=120):
    return first / 60 / rate * (np.sqrt(1 + 2 * rate * minutes) - 1)


def save(folder, fluxes):
    folder.mkdir()
    for name, flux in fluxes.items():
        pd.DataFrame({"t (min)": MINUTES, "J (LMH)": flux}).to_csv(
            folder / f"{name}.csv", index=False
        )
    return folder


@pytest.mark.parametrize(
    ("row", "factor"), [(6, 0.1), (6, 1.1), (6, 10), (12, 0.1), (12, 10), (3, 0.8)]
)
def test_one_mistyped_total_moves_no_volume(client, row, factor):
    typed = cake_l_m2(MINUTES).round(1)
    typed[row] *= factor
    table = pd.DataFrame({"t (min)": MINUTES, "V (mL)": typed})
    result = client.flux.fit(
        table, time="t", volume="V", area="10 cm2", volume_times=["30 min", "60 min"]
    )
    found = [own.volume_l_m2.value for own in result.details.volumes]
    assert found == pytest.approx(cake_l_m2(np.array([30, 60])), rel=0.015)


@pytest.mark.parametrize(
    "names",
    [
        ("Initial water", "Fouling", "Final water"),
        ("water before", "BSA", "water after"),
        ("Jw1", "Jp", "Jw2"),
    ],
)
def test_the_alphabet_does_not_order_a_protocol(client, tmp_path, names):
    fluxes = dict(zip(names, (200.0, 150 / np.sqrt(1 + MINUTES / 10), 160.0), strict=True))
    folder = save(tmp_path / "phases", fluxes)
    assert client.flux.recovery(folder, **FLUX).details.flux_recovery.value == pytest.approx(0.8)


@pytest.mark.parametrize(
    "names",
    [
        ("GO 0.1", "GO 0.2", "GO 0.5"),
        ("M0", "M1", "M2"),
        ("M1", "M2", "M3"),
        ("PSF1", "PSF2", "control"),
    ],
)
def test_loadings_are_no_replicates(client, tmp_path, names):
    folder = save(
        tmp_path / "runs", {n: 100 / np.sqrt(1 + MINUTES / (9 + k)) for k, n in enumerate(names)}
    )
    assert (
        tuple(group.name for group in client.flux.compare(folder, **FLUX).details.groups) == names
    )


def test_codes_that_share_their_numbers_are_replicates(client, tmp_path):
    names = ("A1", "A2", "B1", "B2")
    folder = save(
        tmp_path / "runs", {n: 100 / np.sqrt(1 + MINUTES / (9 + k)) for k, n in enumerate(names)}
    )
    assert [group.name for group in client.flux.compare(folder, **FLUX).details.groups] == [
        "A",
        "B",
    ]


def test_means_are_the_runs_where_only_they_were_kept(client):
    table = {"t (min)": MINUTES}
    for name, rate in (("PES", 0.1), ("GO", 0.03)):
        table |= {
            f"{name} mean (LMH)": 100 / np.sqrt(1 + rate * MINUTES),
            f"{name} SD (LMH)": 5 + MINUTES % 3,
        }
    groups = client.flux.compare(pd.DataFrame(table), time="t").details.groups
    assert [group.name for group in groups] == ["GO mean", "PES mean"]


@pytest.mark.parametrize(("kind", "coupons"), [("membrane", 3), ("state", 1)])
def test_permeability_is_given_for_each_label(client, kind, coupons):
    rows = [
        (name, coupon + 1, bar, slope * bar * (1 + (coupon - (coupons > 1)) / 10))
        for name, slope in (("fouled", 100), ("new", 300))
        for coupon in range(coupons)
        for bar in (0.5, 1, 1.5, 2)
    ]
    table = pd.DataFrame(rows, columns=[kind, "coupon", "P (bar)", "J (LMH)"])
    groups = client.flux.permeability(table, flux="J", pressure="P").details.groups
    assert {g.name: g.permeability_lmh_bar.value for g in groups} == pytest.approx(
        {"fouled": 100, "new": 300}
    )
    assert [group.coupons for group in groups] == [coupons, coupons]


@pytest.mark.parametrize("is_timed", [True, False])
def test_portions_give_the_permeability(client, is_timed):
    bar = np.repeat([0.5, 1, 1.5, 2], 3)
    minutes = 6 / bar if is_timed else np.full(12, 5.0)
    table = pd.DataFrame(
        {"P (bar)": bar, "t (min)": minutes, "m (g)": 0.9982 * bar * minutes / 0.6}
    )
    result = client.flux.permeability(table, time="t", mass="m", pressure="P", area="10 cm2")
    assert result.details.permeability_lmh_bar.value == pytest.approx(100, rel=1e-3)


def test_each_salt_has_its_own_permeability(client):
    table = pd.DataFrame({"salt": ["MgSO4", "NaCl"], "J (LMH)": [54, 60], "R (%)": [90, 40]})
    series = client.flux.rejection(table, flux="J", rejection="R").details.series
    assert {own.name: own.b_lmh.value for own in series} == pytest.approx(
        {"MgSO4": 6, "NaCl": 90}, rel=1e-3
    )


def test_a_cell_that_runs_dry_leaves_the_mediums_resistance(client):
    minutes = np.arange(0, 30, 1 / 30)
    found = [
        client.flux.cake(
            pd.DataFrame(
                {"t (min)": minutes, "V (mL)": cake_l_m2(np.minimum(minutes, dry), 3, 3600)}
            ),
            time="t",
            volume="V",
            area="10 cm2",
            pressure="1 bar",
        ).details.medium_resistance_per_m.value
        for dry in (30, 14)
    ]
    assert found == pytest.approx([1e11, 1e11], rel=0.02)


def test_a_coarse_gauge_does_not_turn_flux_steps_into_pressure_steps(client):
    flux = np.repeat([10.0, 15, 20, 25, 30, 35], 15)
    bar = np.repeat([0.03, 0.05, 0.06, 0.08, 0.08, 0.11], 15)
    table = pd.DataFrame({"t (min)": np.arange(90), "J (LMH)": flux, "P (bar)": bar})
    result = client.flux.steps(table, **FLUX, pressure="P").details
    assert (result.stepped, result.limiting_flux) == ("flux", None)
