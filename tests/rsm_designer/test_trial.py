"""A trial fit is the job's fit, with nothing stored."""

import json
from itertools import product

import numpy as np
import pandas as pd

from retentate.client import Client
from retentate.v1.rsm_designer_pb2 import Factor, FitSurfaceRequest, TryFitRequest


def test_a_trial_gives_what_keeping_it_stores_with_each_responses_own_terms(tmp_path):
    runs = pd.DataFrame(list(product([1.0, 2, 3], [0.0, 1], [0.0, 1])), columns=[*"ABC"])
    runs["y"], runs["z"] = np.random.default_rng(0).normal(50, 1, (2, len(runs)))
    request = FitSurfaceRequest(
        dataset="runs",
        factors=[Factor(name=name) for name in "ABC"],
        responses=["y", "z"],
        only_terms=["A", "y=A:B", "z=A:B:C"],
        leave_out=["3"],
    )
    with Client(home=tmp_path) as client:
        client.data.upload(runs, name="runs")
        trial = client.exploring.try_fit(TryFitRequest(fit=request))
        assert client.models.all() == client.jobs.all() == []
        kept = client.jobs.wait(client.exploring.keep_fit(request))
        assert json.loads(trial.files["result.json"]) == json.loads(kept.read("result.json"))
        assert [own.terms for own in kept.details.responses] == [["A", "A:B"], ["A", "A:B:C"]]
    assert trial.usual_terms == ["A", "B", "C", "A:B", "A:C", "B:C", "A^2"]
    assert trial.runs == list(range(1, 13))
