import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets."""
    folder = os.environ.get("MARGRAVE_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("MARGRAVE_DATA does not name the data folder")
    return Path(folder)


@pytest.fixture(scope="module")
def cluster():
    """An active client of two worker processes on loopback."""
    from distributed import Client, LocalCluster

    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(processes=True, **options) as workers, Client(workers) as client:
        yield client
