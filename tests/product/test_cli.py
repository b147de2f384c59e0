import signal
import subprocess
import sys

import pandas as pd
import pytest
import typer.main

from retentate.cli.main import app
from retentate.client import Client
from retentate.core.errors import InputError
from retentate.core.files import csv_bytes
from retentate.simulate.rigs import bioreactor_log
from tests.servers import RETENTATE, retentate, running, until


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
        (["flux", "fit", "x", "--flux", "J", "--mass", "m"], "only one of --flux and --mass"),
        (["flux", "fit", "x", "--time", "t", "--flux", "J", "--name", "../x"], "cannot be a name"),
        (["data", "upload", "x", "--unit", "g"], "COL=UNIT"),
        (["serve", "flux"], "no service"),
        (["serve", "all", "--host", "0.0.0.0"], "RETENTATE_TOKEN"),
    ],
)
def test_bad_input_exits_2_with_one_message(arguments, message):
    [line] = retentate(*arguments, code=2).stderr.splitlines()
    assert message in line


def test_a_detached_job_runs_on_and_a_mistyped_name_suggests_the_nearest(cake_log, tmp_path):
    env, fit = (
        {"RETENTATE_HOME": str(tmp_path)},
        ["flux", "fit", cake_log, "--time", "Date", "--area", "10 cm2"],
    )
    assert (
        "Did you mean 'Weight (g)'" in retentate(*fit, "--mass", "Wieght", env=env, code=2).stderr
    )

    job = retentate(*fit, "--mass", "Weight", "--name", "fibre", "--detach", env=env).stdout.strip()
    until(lambda: list(tmp_path.glob("items/model/*/*")))  # with nobody waiting for it
    assert "Stored as fibre@1" in retentate("jobs", "wait", job, env=env).stdout
    assert "Did you mean 'fibre'" in retentate("predict", "fiber", cake_log, env=env, code=2).stderr


def test_ctrl_c_cancels_the_job(client, tmp_path):
    client.data.upload(bioreactor_log(), name="rig")
    endless = ["--method", "network", "--trainer", "gdm", "--epochs", "100000", "--restarts", "100"]
    command = [
        RETENTATE,
        "flux",
        "train",
        "rig",
        "--target",
        "flux_lmh",
        "--input",
        "pump",
        *endless,
    ]
    with running(
        command, {"RETENTATE_HOME": str(tmp_path / "home")}, stderr=subprocess.PIPE
    ) as process:
        until(lambda: any(job.progress > 0 for job in client.jobs.all()))
        process.send_signal(signal.SIGINT)
        assert (process.wait(30), process.stderr.read().strip()) == (130, b"")
    assert [job.state for job in client.jobs.all()] == ["cancelled"]


def test_a_script_that_ends_with_its_client_open_loses_no_job(tmp_path):
    with Client(home=tmp_path / "home") as client:
        client.data.upload(bioreactor_log(), name="rig")
    script = (
        "import sys; from retentate.client import Client; client = Client(home=sys.argv[1])\n"
        "client.jobs.start(lambda: client.flux.train('rig', target='flux_lmh', inputs=['pump']))"
    )
    ended = subprocess.run([sys.executable, "-c", script, tmp_path / "home"], capture_output=True)
    assert (ended.returncode, ended.stderr) == (0, b"")
    with Client(home=tmp_path / "home") as again:
        (job,) = again.jobs.all()
        assert again.jobs.wait(job.id).summary


def test_the_shell_completes_commands():
    env = {
        "_RETENTATE_COMPLETE": "complete_bash",
        "COMP_WORDS": "retentate sem an",
        "COMP_CWORD": "2",
    }
    assert retentate(env=env).stdout.split() == ["analyze"]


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
    with pytest.raises(InputError, match=r"flux\.csv was not replaced.*stored as table@2"):
        result.write(tmp_path)
    assert "J_lmh" in pd.read_csv(tmp_path / "flux.csv")
    assert not (tmp_path / "report.html").exists()
