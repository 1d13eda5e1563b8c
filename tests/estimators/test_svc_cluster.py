import dask.array as da
from numpy.testing import assert_allclose, assert_array_equal

from margrave import SVC, SVCCV
from tests.kernel_oracle import blobs


def jobs_run(cluster):
    return cluster.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks)


def test_pairs_and_grid_points_spread_over_the_cluster(cluster):
    X, y = blobs(200, 4)
    parts = da.from_array(X, chunks=(100, 3))
    for model in (SVC, lambda: SVCCV(Cs=[1, 10], gammas=[0.1, 1], cv=3)):
        before = jobs_run(cluster)
        local = model().fit(X, y)
        assert jobs_run(cluster) == before
        spread = model().fit(parts, da.from_array(y, chunks=100))
        assert jobs_run(cluster) >= before + 12
        assert_array_equal(spread.support_, local.support_)
        assert_allclose(spread.decision_function(parts).compute(), local.decision_function(X), atol=1e-10)
    assert_allclose(spread.search_.validation, local.search_.validation)
