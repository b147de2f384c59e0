import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import pdist
from sklearn.cluster import DBSCAN

from retentate.image_analytics.domain import clustering, comparison, evenness
from retentate.image_analytics.domain.measures import Measures, disc_coverage, measure
from retentate.image_analytics.domain.particles import Particles
from retentate.image_analytics.domain.shapes import Shapes
from retentate.imaging.points import random_deposit, random_deposits, spaced
from retentate.imaging.ranks import quantiles
from retentate.simulate.micrographs import deposit

SHAPE = (480, 640)


def cells_of(points):
    return evenness.Quadrats.of(points, evenness.minimum_spacing(points, 8), SHAPE)


def at_random(count, rng, spacing=8):
    return random_deposit(count, spacing, 640, 480, rng) - 0.5


@given(st.integers(0, 2**32 - 1))
def test_spacing_is_that_of_one_point_after_another(seed):
    points, landed = np.random.default_rng(seed).random((80, 2)), []
    for index, point in enumerate(points):
        if all(np.hypot(*(point - points[other])) > 0.1 for other in landed):
            landed.append(index)
    assert np.flatnonzero(spaced(points, 0.1)).tolist() == landed


def test_a_random_deposit_has_its_count_and_spacing():
    points = at_random(2000, np.random.default_rng(0))
    assert (len(points), pdist(points).min() > 8) == (2000, True)


@given(st.lists(st.integers(0, 50), min_size=16, max_size=16).filter(any))
def test_gini_is_half_the_relative_mean_difference(counts):
    counts = np.array(counts, float)
    assert evenness.gini(counts) == pytest.approx(
        np.abs(counts - counts[:, None]).mean() / 2 / counts.mean()
    )


@pytest.mark.parametrize(("count", "spacing"), [(12, 8), (150, 0), (1000, 8)])
def test_random_deposits_are_called_uneven_one_time_in_twenty(count, spacing):
    rng = np.random.default_rng(1)
    chances = [
        evenness.image_evenness(cells_of(at_random(count, rng, spacing)), 0)["uneven_p"]
        for _ in range(1000)
    ]
    assert 0.02 <= np.mean(np.array(chances) <= 0.05) <= 0.08


def test_the_papers_anova_rejects_random_deposits_and_ours_does_not():
    rng = np.random.default_rng(2)
    judged = [
        evenness.condition_evenness([cells_of(at_random(200, rng)) for _ in range(8)], 0)
        for _ in range(100)
    ]
    assert all(one.paper_anova_p < 0.05 for one in judged)
    assert sum(one.anova_p <= 0.05 for one in judged) <= 10
    assert sum(one.uneven_p <= 0.05 for one in judged) <= 10
    assert (
        evenness.condition_evenness(
            [cells_of(deposit(5, SHAPE, rng).clip(0, (639, 479))) for _ in range(8)], 0
        ).uneven_p
        < 0.01
    )


def test_ripleys_l_tells_clusters_from_chance():
    rng = np.random.default_rng(3)
    random = clustering.pooled_l(
        [clustering.ripley(at_random(300, rng, 0), 0, 8, SHAPE, n) for n in range(10)]
    )
    assert np.abs(random["l_minus_r"] / random["radius_diameters"]).max() < 0.02
    assert (
        (random["low"] < random["l_minus_r"]) & (random["l_minus_r"] < random["high"])
    ).sum() >= 7
    clustered = clustering.pooled_l([clustering.ripley(deposit(5, SHAPE, rng), 7.6, 8, SHAPE, 0)])
    assert (clustered["l_minus_r"] > clustered["high"])[:4].all()


def test_measures_of_a_known_layout():
    centres = np.array([[100, 100], [108, 100], [116, 100], [300.3, 300.6], [-0.5, 200]], float)
    discs = Particles(centres, np.full(5, 8.0), np.ones(5))
    cover = disc_coverage(discs, SHAPE, 8), 0.0
    found = measure(
        discs, Shapes.of_discs(discs, SHAPE), np.ones(SHAPE, bool), cover, "touching", 0, 8
    )
    found = Measures.from_arrays(found.to_arrays())
    assert found.clusters.tolist() == [1, 1, 1, 0, 0]
    assert found.values["per_megapixel"] == pytest.approx(4.5 / 0.3072)
    assert found.values["coverage"] == pytest.approx(4.5 * np.pi * 16 / 307200, rel=0.05)
    assert found.cells.counts[[0, 4, 9]].tolist() == [3, 1, 1]


def test_the_papers_preset_finds_a_dense_region():
    rng = np.random.default_rng(4)
    points = np.vstack([rng.normal(200, 20, (150, 2)), rng.random((300, 2)) * (640, 480)])
    labels = clustering.clusters(points, 8, 640 * 480, "paper")
    assert set(labels[:150]) == {1}
    assert (labels[150:] == 0).mean() > 0.7


def test_the_number_fed_follows_from_the_mass():
    feed = comparison.Feed(volume_l=0.25, area_um2=1e9, density_mg_um3=1.05e-9)
    assert feed.fed_per_um2(2, 0.5) == pytest.approx(0.5e-3 / (1.05e-12 * np.pi / 48) / 1e9)


@pytest.mark.parametrize("preset", ["touching", "paper"])
def test_clusters_are_numbered_as_scikit_learn_numbers_them(preset):
    rng = np.random.default_rng(0)
    for count in (1, 2, 5, 40, 300, 1500):
        # Whole pixels put some pairs at exactly the reach.
        centres = np.rint(rng.normal(rng.random((count, 2)).round(1) * 400, 12))
        reach_px, least = 12, 3
        if preset == "paper":
            reach_px, least = np.sqrt(37 * 400**2 / (1.5 * np.pi * count)), 37
        expected = DBSCAN(reach_px, min_samples=least).fit_predict(centres) + 1
        assert clustering.clusters(centres, 8, 400**2, preset).tolist() == expected.tolist()


def test_deposits_that_are_made_together_are_each_spaced_and_as_even_as_one_alone():
    rng = np.random.default_rng(0)
    together = random_deposits(400, 30, 0.15, 2, 1, rng)
    alone = np.array([random_deposit(30, 0.15, 2, 1, rng) for _ in range(400)])
    assert min(pdist(points).min() for points in together) >= 0.15
    assert ((together >= 0) & (together < (2, 1))).all()
    ours, usual = (evenness.cell_counts(own, 2, 1) for own in (together, alone))
    assert (ours.sum(axis=1) == 30).all()
    assert ours.std() == pytest.approx(usual.std(), rel=0.04)
    assert ours.mean(axis=0) == pytest.approx(usual.mean(axis=0), abs=0.25)


def test_quantiles_are_numpys():
    rng, shares = np.random.default_rng(0), (0, 0.1, 0.5, 0.7, 0.99, 1)
    for count in range(1, 40):
        for values in (rng.integers(256, size=count, dtype=np.uint8), rng.random((count, 3))):
            assert quantiles(values, *shares) == np.quantile(values, shares).tolist()
