"""A distillation model as it is stored, and how it predicts."""

import json
from collections.abc import Callable, Mapping
from dataclasses import asdict

import numpy as np

from retentate.core.arrays import Floats
from retentate.core.errors import InputError
from retentate.core.formats import FORMAT_VERSION
from retentate.core.records import plain
from retentate.distillation_model.domain.calibration import Calibrated
from retentate.distillation_model.domain.case import HIGHEST_DEGC, LOWEST_DEGC, Case
from retentate.distillation_model.domain.comparison import Model
from retentate.distillation_model.domain.empirical import Empirical
from retentate.runtime.prediction import Predictor
from retentate.v1.prediction_pb2 import Signature

_FIT = "model/fit.json"


def model_files(case: Case, model: Model) -> dict[str, bytes]:
    fields = model.stored() if isinstance(model, Calibrated) else asdict(model)
    # The case is stored whole and in SI units, so that no later change to the example alters it.
    return {
        _FIT: json.dumps(
            plain({"format_version": FORMAT_VERSION, "case": case.model_dump(), **fields})
        ).encode()
    }


def load_model(read: Callable[[str], bytes], signature: Signature) -> Predictor:
    fields = json.loads(read(_FIT))
    model: Model = (
        Empirical.restored(fields)
        if "parts" in fields
        else Calibrated.restored(Case.restored(fields["case"]), fields)
    )
    names = [output.name for output in signature.outputs]

    def predict(inputs: Mapping[str, Floats]) -> dict[str, tuple[Floats, Floats, Floats]]:
        settings = np.column_stack([inputs[variable.name] for variable in signature.inputs])
        temperatures, others = np.split(settings, [len(fields["case"]["stages"])], axis=1)
        if (
            not len(settings)
            or temperatures.min() < LOWEST_DEGC
            or temperatures.max() > HIGHEST_DEGC
        ):
            raise InputError(f"Every temperature must be from {LOWEST_DEGC} to {HIGHEST_DEGC} °C.")
        if (others <= 0).any():
            raise InputError("Every feed rate and pressure must be above zero.")
        values, (lows, highs) = model.values(names, settings), model.interval(names, settings)
        return {name: (values[:, n], lows[:, n], highs[:, n]) for n, name in enumerate(names)}

    return predict
