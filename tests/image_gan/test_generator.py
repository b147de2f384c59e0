import json
import re
import subprocess

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from retentate.client import Client
from retentate.core.errors import InputError
from retentate.core.options import options_in
from retentate.core.records import details_of
from retentate.image_gan.domain import acgan
from retentate.report.generator import conclusion
from retentate.simulate.micrographs import write_batch
from tests.servers import RETENTATE, running, until


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gan")
    write_batch(folder / "run", (0, 2, 8), images=4, shape=(400, 400))
    with pytest.MonkeyPatch.context() as patch, Client(home=folder / "home") as client:
        # The other core is running other tests.
        for module in ("domain.distributed", "jobs.stored"):
            patch.setattr(f"retentate.image_gan.{module}.core_count", lambda: 1)
        model = client.gan.train(
            folder / "run", condition="concentration", diameter="0.5 um", steps=600, name="tiny"
        )
        yield client, model, folder


@pytest.fixture
def few_checked_tiles(monkeypatch):
    monkeypatch.setattr("retentate.image_gan.jobs.training._CHECKED_TILES", (2, 2))


def test_a_tiny_model_learns_the_condition(lab, tmp_path):
    client, model, _ = lab
    means = []
    for condition in (0, 2, "5 mg/L", 8):
        batch = client.gan.generate(model, condition=condition, count=12, size_px=250)
        analysis = client.sem.analyze(batch.reference, diameter="0.5 um")
        means.append(analysis.tables["images"]["count"].mean())
    # So short a training leaves a rough texture, in which the detector may see some beads.
    assert means[0] < 0.25 * means[3]
    assert means == sorted(means)
    assert means[2:] == pytest.approx([44, 70], rel=0.3)
    assert (analysis.summary["origins"], analysis.summary["simulated"]) == (["generated"], True)

    summary = model.summary
    assert (summary["training"]["images"], summary["training"]["withheld_images"]) == (9, 3)
    assert [row["real_tiles"] for row in summary["comparison"]] == [4, 4, 4]
    copies = summary["memorisation"]
    assert copies["copied"] == 0
    assert copies["generated_nearest"] == pytest.approx(copies["mirrored_nearest"], abs=0.25)
    assert "Generated against real" in model.write(tmp_path).read_text("utf-8")


def test_tiles_are_seeded_and_marked(lab, tmp_path):
    client, model, _ = lab
    for folder, count, seed in (("a", 2, 1), ("b", 3, 1), ("c", 2, 2)):
        client.gan.generate(model, condition=9, count=count, size_px=70, seed=seed).write(
            tmp_path / folder
        )
    a, b, c = (Image.open(tmp_path / folder / "tiles/00002.png") for folder in "abc")
    assert (a.size, a.info["retentate_origin"]) == ((70, 70), "generated")
    assert (np.array_equal(a, b), np.array_equal(a, c)) == (True, False)
    assert json.loads((tmp_path / "a/result.json").read_bytes())["extrapolated"]
    copied = client.sem.analyze(tmp_path / "b/tiles", diameter="0.5 um").tables["images"]
    client.gan.generate(model, condition=1, count=1).write(tmp_path / "b")
    assert [path.name for path in (tmp_path / "b/tiles").iterdir()] == ["00001.png"]
    assert set(zip(copied.origin, copied.pixel_size_nm, strict=True)) == {("generated", 62.5)}


def test_evaluation_never_uses_a_training_image(lab, tmp_path):
    client, model, folder = lab
    same = client.gan.evaluate(model, real=folder / "run", count=8).summary["comparison"]
    assert [row["real_images"] for row in same] == [1, 1, 1]
    write_batch(tmp_path / "new", [5], images=2, seed=3, shape=(400, 400))
    (row,) = client.gan.evaluate(model, real=tmp_path / "new", count=8).summary["comparison"]
    assert (row["condition"], row["trained"], row["real_tiles"]) == (5, False, 8)


def test_the_quiz_hides_its_key_and_the_papers_answers_score_as_published(lab, tmp_path):
    client, model, _ = lab
    quiz = client.gan.quiz(model, tmp_path)
    assert [path.name for path in tmp_path.glob("[!.]*")] == ["quiz.html"]
    key = quiz.tables["key"]
    assert (
        re.findall(r'name="(q[^"]+)" value="real"', (tmp_path / "quiz.html").read_text("utf-8"))
        == key.picture.tolist()
    )
    assert not any(b"generated" in quiz.read(f"quiz/{code}.png") for code in key.picture)

    real, generated = (key.picture[key.truth == truth].iloc[0] for truth in ("real", "generated"))
    rows = (
        [(real, "real")] * 202
        + [(generated, "Generated")] * 225
        + [(generated, "real")] * 144
        + [(real, "generated")] * 168
    )
    score = client.gan.score(quiz, [pd.DataFrame(rows, columns=["picture", "answer"])])
    assert score.summary["confusion"]["real"] == {"said_real": 202, "said_generated": 168}
    assert "57.8%" in score.write(tmp_path / "score").read_text("utf-8")


@pytest.mark.usefixtures("few_checked_tiles")
def test_the_papers_model_has_its_classes_and_size(lab, monkeypatch, tmp_path):
    client, _, _ = lab
    monkeypatch.setattr(acgan.Acgan, "batch_size", 4)
    monkeypatch.setattr(
        "retentate.image_gan.domain.training._COLLAPSE_RATIO", 0
    )  # two steps teach nothing
    model = client.gan.train(
        "run", condition="concentration_mg_l", diameter="8 px", preset="paper", steps=2
    )
    client.gan.generate(model, condition=2, count=1).write(tmp_path)
    assert Image.open(tmp_path / "tiles/00001.png").size == (200, 200)
    with pytest.raises(InputError, match="trained on: 0, 2 and 8"):
        client.gan.generate(model, condition=5, count=1)


def test_bad_requests_are_refused(lab):
    client, model, folder = lab
    with pytest.raises(InputError, match="Did you mean 'concentration_mg_l'"):
        client.gan.train("run", condition="concentraton_mg_l")
    with pytest.raises(InputError, match="no conditions"):
        client.gan.train(folder / "run/2 mg_L", condition="concentration")
    with pytest.raises(InputError, match="`size_px`"):
        client.gan.generate(model, condition=1, count=1, size_px=9000)


@pytest.mark.usefixtures("few_checked_tiles")
def test_another_worker_resumes_after_a_kill(lab, tmp_path):
    _, _, folder = lab
    script = (
        "from retentate.image_gan.domain import distributed, training;"
        "from retentate.cli.main import main; training.CHECKPOINT_S = 0.5;"
        "distributed.core_count = lambda: 1;main()"
    )
    command = [
        RETENTATE.removesuffix("retentate") + "python",
        "-c",
        script,
        "gan",
        "train",
        folder / "run",
    ]
    options = ["--condition", "concentration", "--diameter", "8 px", "--steps", "60"]
    with running(
        [*command, *options],
        {"RETENTATE_HOME": str(tmp_path), "RETENTATE_LEASE_S": "2"},
        stdout=subprocess.DEVNULL,
    ) as first:
        until(lambda: list(tmp_path.glob("scratch/*/*/checkpoint*.safetensors")), 120)
        first.kill()
    with Client(home=tmp_path) as client:
        (job,) = (job for job in client.jobs.all() if job.method == "TrainGenerator")
        training = client.jobs.wait(job.id).summary["training"]
    # The first sheet is from the worker that was killed.
    assert (training["steps"], int(training["sheets"][0][4:-4]) < 60) == (60, True)
    assert not list(tmp_path.glob("scratch/**/*.safetensors"))


@pytest.mark.parametrize(
    ("second", "message"),
    [("24 px,bright", "8 to 24 pixels"), ("8 px,dark", "bright particles with dark")],
)
def test_images_of_two_kinds_are_refused(client, tmp_path, second, message):
    for name, shade in (("a", 80), ("b", 90)):
        Image.new("L", (128, 128), shade).save(tmp_path / f"{name}.png")
    (tmp_path / "batch.csv").write_text(f"file,dose,diameter,polarity\na,1,8 px,\nb,2,{second}\n")
    with pytest.raises(InputError, match=message):
        client.gan.train(tmp_path / "batch.csv", condition="dose", steps=5)


def test_training_on_too_few_particles_is_reported():
    training = {
        "images": 2,
        "particles": 0,
        "steps": 5,
        "minutes": 1,
        "device": "CPU",
        "left_out_images": 0,
    }
    summary = {"comparison": [], "memorisation": None, "condition": "dose", "range": [0, 1]}
    said = conclusion(details_of("generator", summary | {"training": training})).cautions[0]
    assert options_in(said) == ["diameter", "polarity"]


@pytest.mark.parametrize(
    ("real", "mirrored", "cautions"), [(1, 0.5, 1), (0.5, 0.5, 0), (1, None, 0)]
)
def test_real_tiles_of_a_trained_place_are_reported(real, mirrored, cautions):
    copies = {"tiles": 9, "images_searched": 3, "generated_nearest": 0.5, "copied": 0}
    copies |= {"real_nearest": real, "mirrored_nearest": mirrored}
    summary = {"comparison": [], "memorisation": copies, "condition": "dose", "range": [0, 1]}
    assert len(conclusion(details_of("generator", summary)).cautions) == cautions


@pytest.mark.usefixtures("few_checked_tiles")
def test_training_finds_the_diameter_by_itself(client, tmp_path):
    write_batch(tmp_path / "run", [0, 8], images=1, shape=(240, 320))
    (tmp_path / "run/batch.csv").unlink(missing_ok=True)
    trained = client.gan.train(tmp_path / "run", condition="concentration_mg_l", steps=2)
    assert trained.summary["training"]["diameter_px"] == pytest.approx(8, rel=0.1)
