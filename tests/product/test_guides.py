"""Runs the examples of today's manual, and of each released one."""

import re
import shlex
import shutil
import subprocess
import sys
import sysconfig

import pytest

from retentate.cli.main import app
from tests.released import manual
from tests.servers import ROOT, served

PAGES = manual.pages()
EXAMPLES = manual.examples() | manual.released_examples()
# Training and drawing are cut short, since what is tested here is that the commands are right.
SHORTENED = {
    ("gan", "train"): ["--steps", "20"],
    ("gan", "generate"): ["--count", "2"],
    ("gan", "evaluate"): ["--count", "4"],
    ("sem", "adapt"): ["--steps", "20"],
}


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples")
    app(["examples", str(folder)], standalone_mode=False)
    return folder


@pytest.mark.parametrize("page", EXAMPLES)
def test_a_pages_examples_run(page, examples, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(shutil.copytree(examples, tmp_path / "try"))
    monkeypatch.setenv("RETENTATE_HOME", str(tmp_path / "home"))
    for module in ("domain.distributed", "jobs.stored"):  # the other core is running other tests
        monkeypatch.setattr(f"retentate.image_gan.{module}.core_count", lambda: 1)
    monkeypatch.setattr("retentate.image_gan.jobs.training._CHECKED_TILES", (2, 2))
    for _, *words in map(shlex.split, EXAMPLES[page]["commands"]):
        *words, saved_as = [*words[:-2], words[-1]] if ">" in words else [*words, None]
        assert not app([*words, *SHORTENED.get(tuple(words[:2]), [])], standalone_mode=False)
        printed = capsys.readouterr().out
        assert printed, words
        if saved_as:
            (tmp_path / "try" / saved_as).write_text(printed, "utf-8")
        if "Report:" in printed:
            assert "Simulated data" in printed or words[1] == "design", words
    exec(EXAMPLES[page]["python"], {})


def test_every_link_leads_somewhere():
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            if anchor:
                titles = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8"))
                assert anchor in [
                    re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles
                ], (page.name, anchor)


def test_a_client_needs_only_stubs_generated_from_the_protos(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "scripts")
    import protos

    protos.stage(tmp_path / "include")
    sources = [str(path) for path in (tmp_path / "include/retentate/v1").glob("*.proto")]
    outputs = [f"--python_out={tmp_path}", f"--grpc_python_out={tmp_path}"]
    subprocess.run(
        [
            sys.executable,
            "-m",
            "grpc_tools.protoc",
            f"-I{tmp_path / 'include'}",
            *outputs,
            *sources,
        ],
        check=True,
    )
    rows = "".join(f"{t},{900 / (1 + 0.1 * t) ** 0.5}\n" for t in range(60))
    (tmp_path / "run.csv").write_text(f"t (min),J (LMH)\n{rows}")
    with served("all", {"RETENTATE_HOME": str(tmp_path / "home"), "RETENTATE_TOKEN": "t0ken"}) as (
        _,
        address,
    ):
        # -S leaves out the editable install, so that `retentate` is only the stubs.
        command = [
            sys.executable,
            "-S",
            ROOT / "examples/stub_client.py",
            address,
            "t0ken",
            tmp_path / "run.csv",
        ]
        printed = subprocess.check_output(
            command, env={"PYTHONPATH": f"{tmp_path}:{sysconfig.get_path('purelib')}"}
        )
    assert float(printed) == pytest.approx(300, rel=0.02)
