import sqlite3
from contextlib import closing

import duckdb
import pytest

from tests.formats.databases import Database, postgres_server


@pytest.fixture(scope="session")
def postgres():
    with postgres_server() as connect:
        yield connect


@pytest.fixture(scope="module", params=["sqlite", "duckdb", "postgres"])
def database(request):
    connect = {
        "sqlite": lambda: closing(sqlite3.connect(":memory:")),
        "duckdb": lambda: duckdb.connect(config={"autoinstall_known_extensions": False, "threads": 1}),
        "postgres": lambda: request.getfixturevalue("postgres")(),
    }
    with connect[request.param]() as connection:
        yield Database(request.param, connection)
