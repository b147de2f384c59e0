"""Tuning on 4,000 simulated bioreactor rows, with the paper's random 60/40 split and three folds.

`study` times the paper's 60 runs through the product, and the same trials in torch.
`methods` compares the default with one variable at a time and with Optuna's TPE, over five seeds.
Needs the `bench` extra.
"""

import sys
import tempfile
import time
from functools import partial

import numpy as np
import psutil
from threadpoolctl import threadpool_limits

from retentate.client import Client
from retentate.core.progress import ignore_progress
from retentate.flux_model.domain.learning import protocols
from retentate.nn.network import MinMax
from retentate.nn.training import Recipe, train
from retentate.simulate.rigs import bioreactor_log

INPUTS = ["pump (V)", "tmp_mbar"]
TPE_TRIALS = 30


def tuned(method, seed):
    """Returns the seconds, from an empty store, and the summary and trials."""
    with tempfile.TemporaryDirectory() as home, Client(home=home) as client:
        start = time.perf_counter()
        options = {"method": method, "random_split": True, "seed": seed}
        model = client.flux.tune(bioreactor_log(seed), target="flux_lmh", inputs=INPUTS, **options)
        return time.perf_counter() - start, model.summary["tuning"], model.tables["trials"]


def cpu_s():
    """Returns the processor time so far of this process and its helpers, ended ones included."""
    own = psutil.Process()
    return sum(sum(process.cpu_times()[:4]) for process in (own, *own.children(recursive=True)))


def arrays(seed):
    log = bioreactor_log(seed)
    return log[INPUTS].to_numpy(), log.flux_lmh.to_numpy(), *protocols.holdout_rows(len(log), seed)


def torch_fold(trial, x, y, held_x, held_y):
    import torch
    import torch_levenberg_marquardt as tlm

    layers = (torch.nn.Linear(2, trial.neurons), torch.nn.Tanh(), torch.nn.Linear(trial.neurons, 1))
    model = torch.nn.Sequential(*layers)
    if trial.trainer == "lm":
        module = tlm.training.LevenbergMarquardtModule(model, tlm.loss.MSELoss())
        for _ in range(trial.epochs):
            if module.training_step(x, y)[2]:  # it has converged
                break
    else:
        rates = {"lr": trial.learning_rate, "momentum": trial.momentum, "dampening": trial.momentum}
        optimizer = torch.optim.SGD(model.parameters(), **rates)
        for _ in range(trial.epochs):
            optimizer.zero_grad()
            torch.nn.functional.mse_loss(model(x), y).backward()
            optimizer.step()
    return float(((model(held_x) - held_y).detach() ** 2).mean()) / 4


def study():
    import torch

    before_s = cpu_s()
    seconds, _, trials = tuned("paper", 0)
    own_cpu_s = cpu_s() - before_s
    trials = trials.query("stage == 'pooled design'")
    x, y, known, _ = arrays(0)
    x, y = (
        torch.tensor(MinMax.of(v[known]).apply(v[known]), dtype=torch.float32)
        for v in (x, y[:, None])
    )
    folds = np.arange(len(y)) * 3 // len(y)
    torch.manual_seed(0)
    start, start_cpu = time.perf_counter(), time.process_time()
    errors = [
        np.mean(
            [
                torch_fold(trial, x[folds != k], y[folds != k], x[folds == k], y[folds == k])
                for k in range(3)
            ]
        )
        for trial in trials.itertuples()
    ]
    peer_s, peer_cpu_s = time.perf_counter() - start, time.process_time() - start_cpu
    print("| | Seconds | CPU seconds | Best MSECV |\n|---|---|---|---|")
    print(
        f"| Retentate, the whole study | {seconds:.0f} | {own_cpu_s:.1f} | {trials.msecv.min():.3g} |"
    )
    print(
        f"| torch, the 60 trials alone | {peer_s:.0f} | {peer_cpu_s:.1f} | {np.nanmin(errors):.3g} |"
    )
    print(f"Ratio: {peer_s / seconds:.1f}, and {peer_cpu_s / own_cpu_s:.1f} by CPU time")


def tpe(seed):
    """Optuna drives the product's own trainer, over the default's ranges."""
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    x, y, known, test = arrays(seed)

    def recipe(trial):
        hidden = (trial.suggest_int("neurons", 3, 31),)
        if trial.suggest_categorical("trainer", ["lm", "gdm"]) == "lm":
            return Recipe(hidden, epochs=trial.suggest_int("epochs", 10, 150))
        rate, momentum = (
            trial.suggest_float("rate", 0.01, 0.31),
            trial.suggest_float("momentum", 0.6, 0.9),
        )
        return Recipe(hidden, trainer="gdm", learning_rate=rate, momentum=momentum)

    start, folds = time.perf_counter(), np.array_split(known, 3)
    search = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed))
    with threadpool_limits(1):
        search.optimize(
            lambda t: protocols.three_fold_mse(
                x, y, folds, recipe(t), 1000 * seed + t.number, ignore_progress
            ),
            TPE_TRIALS,
        )
        network = train(x[known], y[known, None], recipe(search.best_trial), seed).network
    error = protocols.phase_of(
        "test", y[test], network.predict(x[test])[:, 0], np.ptp(y[known])
    ).mse
    return time.perf_counter() - start, error


def methods():
    def by_product(method, seed):
        seconds, summary, _ = tuned(method, seed)
        return seconds, summary["phases"][1]["mse"]

    searches = {
        "Default": partial(by_product, "rsm"),
        "One variable at a time": partial(by_product, "ovat"),
        f"Optuna's TPE, {TPE_TRIALS} trials": tpe,
    }

    def measured(search, seed):
        before_s = cpu_s()
        return *search(seed), cpu_s() - before_s

    rows = np.mean([[measured(s, seed) for s in searches.values()] for seed in range(5)], axis=0)
    print(
        "| Method | Seconds | CPU seconds | Test MSE | Times the default's CPU time | Times its error |"
    )
    print("|---|---|---|---|---|---|")
    for name, (seconds, error, used_s) in zip(searches, rows, strict=True):
        print(
            f"| {name} | {seconds:.1f} | {used_s:.1f} | {error:.3g} "
            f"| {used_s / rows[0, 2]:.2f} | {error / rows[0, 1]:.3f} |"
        )


if __name__ == "__main__":
    for name in sys.argv[1:] or ["methods", "study"]:
        {"study": study, "methods": methods}[name]()
