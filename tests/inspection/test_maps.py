import copy

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.decomposition import PCA
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import normalize

import kgc_core as kgc
from kgc_core.inspection import points, projections
from kgc_core.inspection.projections import MapSettings
from kgc_core.jobs.queue import MAPS
from kgc_core.jobs.submit import map_key, submit_map
from kgc_core.runs.trained import load_trained
from tests.helpers import LONG, array, dataset_of, train_tiny, wait_until


@pytest.mark.parametrize("axes", [2, 3])
def test_pca_agrees_with_scikit_learn(axes):
    trained = load_trained(kgc.load_run("world-transe").folder)
    peer = PCA(axes, svd_solver="full")
    expected = peer.fit_transform(normalize(array(trained.model.entity.weight)))
    table = projections.pca_map(projections.directions(trained, "entities"), axes)
    np.testing.assert_allclose(abs(table), abs(expected), atol=1e-3)
    assert table.attrs["variance"] == pytest.approx(peer.explained_variance_ratio_.sum(), abs=1e-4)


def test_complex_neighbours_are_by_the_hermitian_product():
    trained = load_trained(kgc.load_run("world-complex").folder)
    real, imaginary = np.split(array(trained.model.entity.weight), 2, axis=1)
    z = real + 1j * imaginary
    z /= np.linalg.norm(z, axis=1, keepdims=True)
    found = points.nearest(projections.directions(trained, "entities"), 7, 5)
    assert list(found.index) == list(np.argsort(-(z @ z[7].conj()).real)[1:6])


def test_clusters_find_clear_groups():
    group = torch.arange(400) % 8
    noise = torch.randn(400, 8, generator=torch.Generator().manual_seed(0))
    assert adjusted_rand_score(group, points.clusters(torch.eye(8)[group] + 0.01 * noise)) == 1


def test_errors_by_hand():
    data = dataset_of(["a r b", "c r b", "d s a"], test=["a r c"])
    counts = pd.DataFrame({"side": ["tail", "head"], "better": [0, 3], "tied": 0})
    counts = counts.assign(head="a", relation="r", tail="c")

    def errors(of, count):
        found = points.error_per_point(points.describe_points(data, of, count), of, counts)
        return found.fillna(-1).round(9).tolist()

    assert errors("entities", 4) == [0.375, -1, 0.375, -1]
    assert errors("relations", 2) == [0.375, -1]
    assert errors("relations", 4) == [0, -1, 0.75, -1]


@LONG
def test_a_queued_umap_job_saves_a_seeded_map_with_its_settings():
    run = train_tiny()
    settings = MapSettings(axes=3, neighbours=8, min_dist=0.1, seed=4)
    assert projections.saved_umap(run.folder, settings) is None
    submit_map(run.folder, settings)
    key = map_key(run.folder, settings)
    wait_until(lambda: not MAPS.tickets(key), seconds=600)
    assert MAPS.failure(key) is None
    saved = projections.saved_umap(run.folder, settings)
    assert saved.attrs == settings.model_dump()
    assert projections.saved_umap(run.folder, MapSettings()) is None
    vectors = projections.directions(load_trained(run.folder), "entities")
    assert saved.equals(projections.umap_map(vectors, settings))
    coordinates = saved.to_numpy()
    octant = (array(vectors)[:, :3] > 0) @ [1, 2, 4]
    classifier = KNeighborsClassifier().fit(coordinates[::2], octant[::2])
    assert classifier.score(coordinates[1::2], octant[1::2]) > 0.7
    run.delete()
    assert projections.saved_umap(train_tiny(name=run.name, seed=1).folder, settings) is None


def test_lengths_do_not_change_a_map():
    trained = copy.deepcopy(load_trained(kgc.load_run("world-transe").folder))
    before = projections.directions(trained, "entities")
    trained.model.entity.weight.data *= torch.logspace(-6, 6, len(before))[:, None]
    trained.model.entity.weight.data[0] = 0
    after = projections.directions(trained, "entities")
    torch.testing.assert_close(after[1:], before[1:])
    assert np.isfinite(projections.pca_map(after, 2)).all(axis=None)
