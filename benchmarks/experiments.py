"""`rsm fit` and `optimize` on screening designs, and `flux train` on composite ones, with known truths."""

import itertools
import sys
import tempfile

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from retentate.client import Client
from retentate.simulate.screening import Truth

# The methods were developed on seeds below 1,000.
FIRST_SEED = 1000


def planned(client: Client, factors: list[str], **options) -> pd.DataFrame:
    sheet = client.rsm.design(factors=[f"{name}=-1:1" for name in factors], **options)
    return sheet.tables["run_sheet"][factors]


def screening(client: Client, count: int = 60) -> None:
    print("| Design | Inside the interval | Within 1 σ of the best | Exactly the true terms |")
    print("|---|---|---|---|")
    for label, names, options in (
        (
            "Plackett-Burman, 7 factors",
            "ABCDEFG",
            {"design": "plackett-burman", "runs": 12, "centre_points": 0},
        ),
        (
            "Plackett-Burman, 11 factors",
            "ABCDEFGHJKL",
            {"design": "plackett-burman", "runs": 12, "centre_points": 0},
        ),
        ("Definitive screening, 6 factors", "ABCDEF", {"design": "dsd", "runs": 17}),
        ("Definitive screening, 8 factors", "ABCDEFGH", {"design": "dsd", "runs": 17}),
    ):
        factors, scores, squares = list(names), [], options["design"] == "dsd"
        runs = planned(client, factors, **options)
        for seed in range(FIRST_SEED, FIRST_SEED + count):
            truth = Truth.sparse(factors, seed, squares=squares)
            model = client.rsm.fit(truth.measured(runs, seed), factors=factors, responses="y")
            best = client.optimize(model, maximize="y").tables["solutions"][:1]
            active = sorted({name for term in truth.terms for name in term})
            grid = itertools.product(np.linspace(-1, 1, 9), repeat=len(active))
            highest, value = truth.at(pd.DataFrame(grid, columns=active)).max(), truth.at(best)[0]
            terms = {f"{t[0]}^2" if t[0] in t[1:] else ":".join(sorted(t)) for t in truth.terms}
            found = set(model.tables["coefficients"].term) - {"intercept"}
            held = best.y_low[0] <= value <= best.y_high[0]
            scores.append((held, value > highest - 1, found == terms))
        print(
            f"| {label} | {' | '.join(f'{s:.0%}' for s in np.mean(scores, axis=0))} |", flush=True
        )


def peaks(client: Client, count: int = 100) -> None:
    """A peak beside two weak slopes, in a definitive screening design of 13 runs, and pure noise."""
    factors = list("ABCDEF")
    runs = planned(client, factors, design="dsd", runs=13)
    print(
        "| Truth | `rsm fit` shows a term | It shows B^2 | `optimize` sets a factor | Within 1 σ |"
    )
    print("|---|---|---|---|---|")
    for label, terms, highest in (
        ("Peak", {("A",): 1, ("B",): 1, ("B", "B"): -5}, 51.05),
        ("Pure noise", {("A",): 0}, 50),
    ):
        truth, scores = Truth(50, terms), []
        for seed in range(FIRST_SEED, FIRST_SEED + count):
            model = client.rsm.fit(truth.measured(runs, seed), factors=factors, responses="y")
            shown, best = (
                model.details.responses[0].significant_terms,
                client.optimize(model, maximize="y"),
            )
            is_set = "No setting is shown" not in best.item.description
            is_near = truth.at(best.tables["solutions"][:1])[0] > highest - 1
            scores.append((bool(shown), "B^2" in shown, is_set, is_near))
        print(
            f"| {label} | {' | '.join(f'{s:.1%}' for s in np.mean(scores, axis=0))} |", flush=True
        )


def training(client: Client, count: int = 20) -> None:
    factors, errors = ["A", "B", "C"], []
    fresh = pd.DataFrame(np.random.default_rng(0).uniform(-1, 1, (500, 3)), columns=factors)
    for seed in range(FIRST_SEED, FIRST_SEED + count):
        runs = planned(client, factors, alpha=["face", "rotatable"][seed % 2], centre_points=6)
        truth = Truth.peak(factors, seed)
        table = truth.measured(runs, seed)
        models = (
            client.flux.train(table, target="y", inputs=factors),
            client.rsm.fit(table, factors=factors, responses="y"),
        )
        errors.append(
            [np.abs(client.predict(m, fresh).y / truth.at(fresh) - 1).mean() for m in models]
        )
    own, quadratic = np.transpose(errors)
    print(
        f"flux train: {own.mean():.2%}, and the quadratic {quadratic.mean():.2%}. The worst ratio is "
        f"{(own / quadratic).max():.2f}, and {np.mean(own < 1.2 * quadratic):.0%} are under 1.2."
    )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (screening, peaks, training)}
    for name in sys.argv[1:] or parts:
        with (
            tempfile.TemporaryDirectory() as home,
            Client(home=home) as client,
            threadpool_limits(1),
        ):
            parts[name](client)
