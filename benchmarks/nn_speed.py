"""Time for the trainer to reach a test error, beside two peers, on one thread.

The data is 1,600 training and 1,600 test rows of the simulated bioreactor. For each size and seed
the goal is 2% above the worst of the three methods' best test errors, so all of them reach it.
Peers are timed without the evaluations that find their epoch. Needs the `bench` extra.
"""

import time
import warnings

import numpy as np
import torch
import torch_levenberg_marquardt as tlm
from sklearn.neural_network import MLPRegressor
from threadpoolctl import threadpool_limits

from retentate.nn.layers import Layers
from retentate.nn.network import MinMax
from retentate.nn.objective import Objective
from retentate.nn.training import Recipe, train
from retentate.simulate.rigs import bioreactor_log

LM_EPOCHS = 150
LBFGS_ITERATIONS = np.unique(np.geomspace(10, 2000, 30).astype(int))
SEEDS = range(5)


def data(seed):
    log = bioreactor_log(seed).sample(3200, random_state=seed)
    x, y = log[["pump (V)", "tmp_mbar"]].to_numpy(), log[["flux_lmh"]].to_numpy()
    x, y = MinMax.of(x[:1600]).apply(x), MinMax.of(y[:1600]).apply(y)
    return x[:1600], y[:1600], x[1600:], y[1600:]


def timed(function, repeats=3):
    """Returns the least seconds, on the clock and of the processor."""
    seconds = []
    for _ in range(repeats):
        start, start_cpu = time.perf_counter(), time.process_time()
        function()
        seconds.append((time.perf_counter() - start, time.process_time() - start_cpu))
    return np.min(seconds, axis=0)


def ours(units, seed, x, y, x_test, y_test):
    """Each method returns its test errors by step, and a function that times a run to a step."""
    recipe = Recipe((units,), epochs=LM_EPOCHS, patience=LM_EPOCHS)
    errors = train(x, y, recipe, seed, (x_test, y_test)).validation_history[1:]
    return errors, lambda step: timed(lambda: train(x, y, Recipe((units,), epochs=step + 1), seed))


def torch_module(units, seed):
    torch.manual_seed(seed)
    layers = (torch.nn.Linear(2, units), torch.nn.Tanh(), torch.nn.Linear(units, 1))
    model = torch.nn.Sequential(*layers)
    return model, tlm.training.LevenbergMarquardtModule(model, tlm.loss.MSELoss())


def torch_lm(units, seed, *arrays):
    x, y, x_test, y_test = (torch.tensor(array, dtype=torch.float32) for array in arrays)
    model, module = torch_module(units, seed)
    errors = []
    for _ in range(LM_EPOCHS):
        module.training_step(x, y)
        with torch.no_grad():
            errors.append(float(((model(x_test) - y_test) ** 2).mean()))

    def run(step):
        fresh = torch_module(units, seed)[1]
        for _ in range(step + 1):
            fresh.training_step(x, y)

    return np.array(errors), lambda step: timed(lambda: run(step))


def lbfgs(units, seed, x, y, x_test, y_test):
    def run(step):
        options = {"max_iter": LBFGS_ITERATIONS[step], "tol": 0, "alpha": 0, "random_state": seed}
        # Scaled up, or SciPy's fixed tolerance on the loss would stop it far too early.
        model = MLPRegressor(
            hidden_layer_sizes=(units,), activation="tanh", solver="lbfgs", **options
        )
        return model.fit(x, 10 * y[:, 0])

    steps = range(len(LBFGS_ITERATIONS))
    errors = [np.mean((run(step).predict(x_test) / 10 - y_test[:, 0]) ** 2) for step in steps]
    return np.array(errors), lambda step: timed(lambda: run(step))


def product_seconds(units):
    layers, x = Layers((2, units, 1), "tansig"), np.ones((2, 1600), np.float32)
    part = next(Objective(layers, x, x[:1]).jacobian_parts(np.ones(layers.weight_count)))
    return timed(lambda: part @ part.T, repeats=200)[1]


def main():
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    print(
        "| Units | Retentate | torch LM | L-BFGS | Times the faster peer | By CPU time | Share in JᵀJ |"
    )
    print("|---|---|---|---|---|---|---|")
    for units in (16, 31):
        rows = []
        for seed in SEEDS:
            runs = [method(units, seed, *data(seed)) for method in (ours, torch_lm, lbfgs)]
            goal = 1.02 * max(errors.min() for errors, _ in runs)
            steps = [int(np.argmax(errors <= goal)) for errors, _ in runs]
            wall, cpu = np.transpose([clock(n) for (_, clock), n in zip(runs, steps, strict=True)])
            share = (steps[0] + 1) * product_seconds(units) / cpu[0]
            rows.append([*wall, min(wall[1:]) / wall[0], min(cpu[1:]) / cpu[0], share])
        *seconds, ratio, cpu_ratio, share = np.median(rows, axis=0)
        times = " | ".join(f"{value * 1e3:.1f} ms" for value in seconds)
        print(f"| {units} | {times} | {ratio:.1f} | {cpu_ratio:.1f} | {share:.0%} |")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
