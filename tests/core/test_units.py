import pytest

from retentate.core import water
from retentate.core.errors import InputError
from retentate.core.units import quantity, unit_in_header


@pytest.mark.parametrize(
    ("text", "target", "expected"),
    [
        ("45 psi", "bar", 3.102641),
        ("45PSI", "bar", 3.102641),
        ("3.77 cm2", "m2", 3.77e-4),
        ("3,77 cm²", "m2", 3.77e-4),
        ("3.77e-4 m^2", "cm2", 3.77),
        ("22 °C", "degC", 22),
        ("71.6 deg F", "degC", 22),
        ("295.15 K", "degC", 22),
        ("1 GFD", "LMH", 1.697743),
        ("1e-5 m/s", "LMH", 36),
        *(
            (f"5 {unit}", "LMH", 5)
            for unit in ("L/m2h", "L/m²/h", "l/(m2·h)", "L m-2 h-1", "L/m2.hr")
        ),
        ("2 L/m2/h/bar", "LMH/bar", 2),
        ("1 LMH/psi", "LMH/bar", 14.503774),
        ("250 ML", "L", 0.25),
        ("1 ML/d", "L/d", 1e6),
        ("0.2 MPa", "bar", 2),
        ("0.5 µm", "nm", 500),
    ],
)
def test_quantities_as_engineers_write_them(text, target, expected):
    assert quantity(text, target, "--x") == pytest.approx(expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("3.77", "needs a unit"),
        ("3.77 psi", "cannot be converted"),
        ("3 wombats", "cannot be converted"),
        ("1 m**9**9**9", "cannot be converted"),
        ("1,250 cm2", "thousands mark"),
        ("1e999 m2", "not a number"),
        ("large", "not a number"),
    ],
)
def test_bad_quantities_name_their_fault(text, message):
    with pytest.raises(InputError, match=message):
        quantity(text, "m2", "--area")


@pytest.mark.parametrize(
    ("header", "unit"),
    [
        ("Flux (L/(m2 h))", "L/(m2 h)"),
        ("FIT2[m³/h]", "m3/h"),
        ("time（min）", "min"),
        ("t/min", "min"),
        ("flow_l_min", "l/min"),
        ("feed_temperature_c", "c"),
        ("Minutes", "Minutes"),
        ("d1_f", ""),
        ("Weight [Bridge Input Ch:0 -> 1046 S/N:583686]", ""),
    ],
)
def test_units_in_headers(header, unit):
    assert unit_in_header(header) == unit


@pytest.mark.parametrize(
    ("temperature_c", "density", "viscosity_mpa_s"),
    [(5, 999.97, 1.5182), (20, 998.21, 1.0016), (40, 992.22, 0.6527), (80, 971.79, 0.3541)],
)
def test_water_matches_the_iapws_tables(temperature_c, density, viscosity_mpa_s):
    assert water.density_kg_m3(temperature_c) == pytest.approx(density, rel=1e-4)
    assert water.viscosity_pa_s(temperature_c) == pytest.approx(viscosity_mpa_s / 1e3, rel=5e-3)
