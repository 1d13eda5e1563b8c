"""The databases that run exported queries."""

import os
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import duckdb
import polars as pl
import psycopg

from margrave.formats.export import export
from tests.formats.support import program

DATABASE_ERRORS = (sqlite3.Error, duckdb.Error, psycopg.Error)
TYPES = {pl.Float64: "DOUBLE PRECISION", pl.Int64: "BIGINT", pl.String: "TEXT", pl.Boolean: "BOOLEAN"}
TYPES |= {pl.Datetime: "TIMESTAMP", pl.Int32: "INTEGER", pl.Date: "DATE", pl.Time: "TIME", pl.Decimal: "DECIMAL(18, 4)"}


@contextmanager
def postgres_server():
    """A server of its own, reachable only through a socket in a temporary folder. Gives a way to connect."""
    folders = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    initdb, pg_ctl = program("initdb", folders), program("pg_ctl", folders)
    user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root.
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def run(*command):
            subprocess.run([*command, "-D", f"{folder}/data"], user=user, cwd=folder, check=True, capture_output=True)

        run(initdb, "--no-sync", "--auth=trust", "--username=test", "--encoding=UTF8", "--locale=C")
        options = f"-k {folder} -c listen_addresses= -c fsync=off -c timezone=Asia/Tokyo"
        run(pg_ctl, "start", "--log", f"{folder}/log", "-o", options)
        try:
            yield partial(psycopg.connect, host=folder, user="test", dbname="postgres", autocommit=True)
        finally:
            run(pg_ctl, "stop", "--mode=immediate")


class Database:
    def __init__(self, dialect, connection):
        self.dialect, self.connection = dialect, connection

    def score(self, model, frame, table="data", keep=()):
        if self.dialect != "postgres":
            return self._score(model, frame, table, keep)
        # It puts a short row wherever there is room, so the rows need numbers.
        scored = self._score(model, frame.with_columns(place=pl.int_range(pl.len())), table, ["place", *keep])
        places = scored.pop("place")
        order = sorted(range(len(places)), key=places.__getitem__)
        return {name: tuple(values[k] for k in order) for name, values in scored.items()}

    def _score(self, model, frame, table, keep):
        name = ".".join(map(quoted, table.split(".")))
        columns = ", ".join(f"{quoted(column)} {TYPES[kind.base_type()]}" for column, kind in frame.schema.items())
        self.connection.execute(f"DROP TABLE IF EXISTS {name}")
        self.connection.execute(f"CREATE TABLE {name} ({columns})")
        self._insert(name, frame.with_columns(pl.col(pl.Datetime, pl.Date, pl.Time, pl.Decimal).cast(pl.String)))
        cursor = self.connection.execute(export(model, "sql", dialect=self.dialect, table=table, keep=keep).decode())
        names = [column[0] for column in cursor.description]
        return dict(zip(names, zip(*cursor.fetchall(), strict=True), strict=True))

    def _insert(self, name, frame):
        if self.dialect == "duckdb":
            self.connection.register("new_rows", frame.to_arrow())
            self.connection.execute(f"INSERT INTO {name} SELECT * FROM new_rows")
        else:
            marks = ", ".join(["%s" if self.dialect == "postgres" else "?"] * frame.width)
            self.connection.cursor().executemany(f"INSERT INTO {name} VALUES ({marks})", frame.rows())


def quoted(name):
    return '"' + name.replace('"', '""') + '"'
