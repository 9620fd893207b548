"""A temporary PostgreSQL server on loopback."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from glob import glob
from pathlib import Path

import psycopg

_PG_CTL_PATH = shutil.which("pg_ctl") or max(glob("/usr/lib/postgresql/*/bin/pg_ctl"), default=None)
POSTGRES_BIN_DIRECTORY = _PG_CTL_PATH and Path(_PG_CTL_PATH).parent
PASSWORD = "only-for-tests"

_USER = "postgres" if os.geteuid() == 0 else None  # PostgreSQL does not run as root


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class PostgresServer:
    def __init__(self, directory, durable):
        self._directory, self._port = directory, find_free_port()
        self._options = f"-h 127.0.0.1 -p {self._port} -k {directory}" + " -F" * (not durable)
        self._run_program(
            "initdb", "--auth=trust", "--username=skillcull", "--no-sync", "-E", "UTF8"
        )

    def start(self):
        self._run_program(
            "pg_ctl", "start", "--wait", "-o", self._options, "-l", f"{self._directory}/log"
        )

    def crash(self):
        self._run_program("pg_ctl", "stop", "--wait", "--mode=immediate")

    def create_database(self):
        name = f"ledger_{os.urandom(4).hex()}"
        with psycopg.connect(self._build_url("postgres"), autocommit=True) as db:
            db.execute(f"CREATE DATABASE {name}")
        return self._build_url(name)

    def _build_url(self, name):
        return f"postgresql://skillcull:{PASSWORD}@127.0.0.1:{self._port}/{name}"

    def _run_program(self, program, *arguments):
        command = [POSTGRES_BIN_DIRECTORY / program, "-D", f"{self._directory}/data", *arguments]
        subprocess.run(command, user=_USER, cwd=self._directory, check=True, capture_output=True)


@contextmanager
def run_postgres(durable=False):
    with tempfile.TemporaryDirectory() as directory:
        if _USER:
            shutil.chown(directory, _USER)
        server = PostgresServer(directory, durable)
        server.start()
        try:
            yield server
        finally:
            server.crash()
