import re
import subprocess
import sys

import pandas as pd
import pytest
import typer.main

from retentate.cli.main import app
from retentate.core.errors import InputError
from retentate.core.files import csv_bytes
from tests.servers import retentate


def commands(command, path=()):
    yield path, command
    for name, child in getattr(command, "commands", {}).items():
        yield from commands(child, (*path, name))


def test_every_command_has_an_example():
    for path, command in commands(typer.main.get_command(app)):
        assert " ".join(("Example: retentate", *path)) in " ".join(command.help.split())


def test_help_loads_no_numerical_library():
    script = (
        "import sys; from retentate.cli.main import app\n"
        "for words in ([], ['flux', 'fit']): app([*words, '--help'], standalone_mode=False)\n"
        "print('LOADED', {'numpy', 'pandas', 'pyarrow', 'torch', 'grpc'} & set(sys.modules))"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert "LOADED set()" in done.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["flux", "fit", "absent.csv", "--time", "t", "--flux", "J"], "no file or dataset"),
        (["flux", "fit", "x", "--time", "t"], "one of --flux, --mass, --volume"),
        (["flux", "fit", "x", "--time", "t", "--flux", "J", "--name", "../x"], "cannot be a name"),
        (["data", "upload", "x", "--unit", "g"], "COL=UNIT"),
        (["serve", "flux"], "no service"),
        (["serve", "all", "--host", "0.0.0.0"], "RETENTATE_TOKEN"),
    ],
)
def test_bad_input_exits_2_with_one_message(arguments, message):
    [line] = retentate(*arguments, code=2).stderr.splitlines()
    assert message in line


def test_the_demo_links_reports_that_say_they_are_simulated(tmp_path):
    retentate("demo", "--out", tmp_path)
    links = re.findall(r'href="([^"]+)"', (tmp_path / "index.html").read_text("utf-8"))
    assert len(links) >= 2
    for link in links:
        page = (tmp_path / link).read_text("utf-8")
        assert "Simulated data." in page
        assert not re.search(r'(src|href)="(?!data:)', page)


def test_a_users_text_stays_text(client, tmp_path):
    name = "<script>alert(1)</script>"
    frame = pd.DataFrame({"t (min)": range(9), name: [100 - n for n in range(9)]})
    result = client.flux.fit(frame, time="t", flux=name, units={name: "LMH"})
    page = result.write(tmp_path).read_text("utf-8")
    assert "<script>" not in page
    assert "&lt;script&gt;" in page

    text = csv_bytes(pd.DataFrame({"=cmd()": ["@SUM(1)", "-1"], "n": [-1.5, 2]}))
    assert text == b'\'=cmd(),n\n"\'@SUM(1)",-1.5\n"-1",2\n'


def test_a_report_replaces_its_own_files_and_never_the_users(client, tmp_path):
    frame = pd.DataFrame({"t_min": range(9), "J_lmh": [100 - n for n in range(9)]})
    out = tmp_path / "out"
    for scale in (1, 2):
        result = client.flux.fit(frame * scale, time="t_min", flux="J_lmh")
        result.write(out)
        assert pd.read_csv(out / "flux.csv").flux_lmh[0] == 100 * scale
    frame.to_csv(tmp_path / "flux.csv")
    with pytest.raises(InputError, match=r"flux\.csv exists.*stored as table@2"):
        result.write(tmp_path)
    assert "J_lmh" in pd.read_csv(tmp_path / "flux.csv")
    assert not (tmp_path / "report.html").exists()
