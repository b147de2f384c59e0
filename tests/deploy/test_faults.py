"""The quick form of benchmarks/faults.py."""

from tests import faults
from tests.stack import stack


def test_faults_change_no_result(tmp_path):
    found = []
    for name, thrown in (("calm", []), ("faulty", faults.seeded_faults(7, seed=0, outage_s=0))):
        (tmp_path / name).mkdir()
        with stack(tmp_path / name, inbox_quiet_s=2, inbox_sweep_s=2, lease_s=3) as made:
            found.append(faults.run_study(made, images=24, rows=300, faults=thrown))
    (calm, _), (faulty, struck) = found
    assert faulty == calm
    assert struck >= 5
