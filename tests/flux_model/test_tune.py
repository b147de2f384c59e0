from dataclasses import replace

import numpy as np
import pytest

from retentate.client import Client
from retentate.declared.options import TrainingDataOptions
from retentate.flux_model.domain.learning import tuning
from retentate.flux_model.domain.learning.examples import examples_from, plan_validation
from retentate.flux_model.jobs import trials
from retentate.simulate.rigs import bioreactor_log, whey_runs

COLUMNS = {"target": "flux_lmh", "inputs": ["pump", "tmp_mbar"]}


@pytest.fixture
def ran(monkeypatch):
    """Records each trial that is really run, and keeps it short."""
    recipes, real = [], trials.protocols.three_fold_mse

    def counted(x, y, folds, recipe, seed, progress):
        error = real(x, y, folds, replace(recipe, epochs=recipe.epochs // 20 + 1), seed, progress)
        recipes.append((recipe, seed))
        return error

    monkeypatch.setattr(trials.protocols, "three_fold_mse", counted)
    return recipes


def test_the_default_confirms_its_choice_and_resumes(tmp_path, ran):
    log = bioreactor_log(rows=900)

    def interrupt(share, step):
        if len(ran) >= 3:
            raise KeyboardInterrupt

    with Client(home=tmp_path, progress=interrupt) as client, pytest.raises(KeyboardInterrupt):
        client.flux.tune(log, **COLUMNS)
    assert 3 <= len(ran) < 27
    with Client(home=tmp_path) as client:
        model = client.flux.tune(log, **COLUMNS)
        study, table = model.summary["tuning"], model.tables["trials"]
        # Only the trial that was in hand at the interruption may have run twice.
        assert len(set(ran)) == len(table) >= len(ran) - 1
        assert table.query("trainer == 'lm'").learning_rate.isna().all()
        winner = min(study["confirmed"], key=lambda row: row["confirmed_msecv"])
        assert study["chosen"].items() <= winner.items()
        assert (study["split"], study["phases"][1]["rows"]) == ("blocks", 360)
        assert [job.method for job in client.jobs.all()].count("RunTrial") == 0
        assert client.models.get(study["surfaces"][0]).service == "rsm-designer"
        predicted = client.predict(model, log)
        assert np.abs(predicted.flux_lmh - log.flux_lmh).mean() < 1
        assert "Tuning" in model.write(tmp_path / "out").read_text("utf-8")


def test_the_papers_study_has_its_sixty_runs(client, ran):
    model = client.flux.tune(bioreactor_log(rows=300), method="paper", random_split=True, **COLUMNS)
    designed = [recipe for recipe, _ in ran[:60]]
    centre = [
        r
        for r in designed
        if (r.hidden, r.learning_rate, r.momentum, r.epochs) == ((16,), 0.16, 0.75, 850)
    ]
    assert sorted(recipe.trainer for recipe in centre) == ["gdm"] * 6 + ["lm"] * 6
    assert len(set(designed)) == 50
    assert (model.tables["trials"].stage == "pooled design").sum() == 60


def test_one_variable_at_a_time_fixes_each_best_in_turn():
    batches = []

    def run(stage, recipes):
        batches.append(len(recipes))
        return [
            abs(r.hidden[0] - 7)
            + abs(r.momentum - 0.3)
            + abs(r.epochs - 400) / 1e3
            + (r.trainer == "lm")
            for r in recipes
        ]

    best = tuning.one_at_a_time(run)
    assert (best.trainer, best.hidden, best.momentum, best.epochs) == ("gdm", (7,), 0.3, 400)
    assert batches == [60, 20, 20, 20]


def test_runs_stay_whole_in_the_split(client):
    table = client.data.table(whey_runs(), (), {})
    examples, plan = plan_validation(
        examples_from(
            table,
            TrainingDataOptions(
                target="flux_lmh", inputs=["tmp_bar"], time="time_min", group="run"
            ),
        ),
        0,
    )
    split = tuning.split_for_tuning(examples.problem, plan, 0, random=False)
    parts = [set(examples.problem.runs[rows]) for rows in (*split.folds, split.test)]
    assert sorted(run for part in parts for run in part) == list(range(12))
