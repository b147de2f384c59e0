import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import solve_ivp

from retentate.core.errors import InputError
from retentate.distillation_model.domain import evaporator
from retentate.distillation_model.domain.case import example_case, read_case
from retentate.distillation_model.domain.hybrid import Hybrid
from retentate.distillation_model.domain.quantities import quantities

EXAMPLE = example_case()


def case_of(pressures_pa, fractions, stages=1, residual="0 Pa"):
    components = (
        f'[[component]]\nname = "c{n}"\nproduct = true\nmass_fraction = {share}\nmolar_mass = "300 g/mol"\n'
        f'vapour_pressure = "{pressure} Pa"\nat = "120 degC"\nenthalpy = "90 kJ/mol"\n'
        for n, (pressure, share) in enumerate(zip(pressures_pa, fractions, strict=True))
    )
    stage = '[[stage]]\ntemperature_range = ["100 degC", "140 degC"]\n'
    stage += f'pressure = "{residual}"\narea = "10 cm2"\n'
    return read_case(
        f'feed_rate = "1 kg/h"\n{"".join(components)}{stage * stages}'.encode(), "case.toml"
    )


def test_one_component_evaporates_at_the_langmuir_knudsen_rate():
    rate_kg_m2_s = 20 * np.sqrt(0.3 / (2 * np.pi * 8.314462618 * 393.15))
    streams = evaporator.distillates(case_of([20], [1]), np.array([[120.0], [200.0]]))
    assert streams[0, 0, 0] == pytest.approx(rate_kg_m2_s * 1e-3 * 3600, rel=1e-9)
    assert streams[1, :, 0].tolist() == [1, 0]  # it dries out


def test_two_components_follow_rayleighs_equation():
    case = case_of([60, 15], [0.4, 0.6])
    residue = evaporator.distillates(case, np.array([[120.0]]))[0, 1]
    x, alpha = residue[0] / residue.sum(), 4
    assert np.log(residue.sum()) == pytest.approx(
        np.log(x * 0.6 / (0.4 * (1 - x))) / (alpha - 1) + np.log(0.6 / (1 - x)), rel=1e-9
    )


def test_the_exact_integral_agrees_with_stepping_along_the_film():
    masses, stage = evaporator.molar_masses(EXAMPLE), EXAMPLE.stages[0]
    k = np.exp(evaporator.log_capacities(EXAMPLE, stage, np.array(125.0)))
    stepped = solve_ivp(
        lambda _, n: -k * n / n.sum(), (0, 1), EXAMPLE.feed / masses, rtol=1e-11, atol=1e-13
    )
    streams = evaporator.distillates(EXAMPLE, np.array([[125.0, 130.0]]))[0]
    assert streams[1:].sum(axis=0) == pytest.approx(stepped.y[:, -1] * masses, abs=1e-9)


def test_residual_gas_slows_evaporation_without_stopping_it():
    vacuum, gas = (
        evaporator.distillates(case_of([5], [1], residual=p), np.array([[120.0]]))[0, 0, 0]
        for p in ("0 Pa", "40 Pa")
    )
    assert 0 < gas < vacuum / 10


@given(st.integers(0, 2**32 - 1), st.integers(1, 6), st.integers(1, 4))
def test_every_component_balances_whatever_the_feed_settings_and_correction(
    seed, components, stages
):
    rng = np.random.default_rng(seed)
    case = case_of(10 ** rng.uniform(-4, 3, components), rng.dirichlet(np.ones(components)), stages)
    settings = rng.uniform(20, 250, (20, stages))
    streams = evaporator.distillates(case, settings)
    assert (streams >= 0).all()
    assert np.abs(streams.sum(axis=1) - case.feed).max() < 1e-9

    hybrid = Hybrid(case, np.tile([100.0, 140.0], (stages, 1)), feed_is_known=False, correction=1.0)
    (streams,) = hybrid.streams(2 * rng.standard_normal((1, hybrid.size)), settings)
    fed = streams.sum(axis=1)
    assert (streams >= 0).all()
    assert max(np.ptp(fed, axis=0).max(), abs(fed[0].sum() - 1)) < 1e-9


def test_the_example_has_the_papers_trends():
    first, second = np.meshgrid(np.linspace(100, 120, 9), np.linspace(120, 140, 9), indexing="ij")
    streams = evaporator.distillates(EXAMPLE, np.column_stack([first.ravel(), second.ravel()]))
    flow, purity = (
        quantities(EXAMPLE)[name].of(streams).reshape(9, 9) for name in ("d2_f", "omega3_d2")
    )
    assert (np.diff(flow, axis=0) < 0).all()
    assert all(
        (np.diff(values, axis=axis) > 0).all()
        for values, axis in ((flow, 1), (purity, 0), (purity, 1))
    )


def test_a_case_that_only_changes_the_feed_is_short():
    text = '\ufeff[[component]]\r\nname = "EPA"\r\nmass_fraction = 40\r\n'
    text += '[[component]]\nname = "oleic"\nmass_fraction = 60'
    case = read_case(text.encode(), "feed.toml")
    assert (case.feed.tolist(), case.max_degc, case.components[0].product) == (
        [0.4, 0.6],
        140,
        True,
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("feed_rate = 3", "feed_rate: .* needs a unit"),
        ("feedrate = 3", "feedrate: There is no such key"),
        ('[[component]]\nname = "epa"\nmass_fraction = 0.5', "add up to 0.5"),
        ('[[component]]\nname = "x"\nmass_fraction = 1', "component 1 molar_mass"),
        ("a,b\n1,2", "not TOML"),
    ],
)
def test_a_faulty_case_names_the_place(text, message):
    with pytest.raises(InputError, match=message):
        read_case(text.encode(), "case.toml")
