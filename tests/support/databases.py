"""Real PostgreSQL and MariaDB servers on loopback."""

import os
import shutil
import subprocess
import tempfile
import time
from contextlib import contextmanager
from glob import glob

import psycopg
import pymysql
import pytest

from support import IN_CI
from support.spark import free_port


def _program(name, *folders):
    found = shutil.which(name, path=os.pathsep.join([os.environ["PATH"], *folders]))
    if found is None:
        (pytest.fail if IN_CI else pytest.skip)(f"{name} is not installed")
    return found


@contextmanager
def _serving(command, connect, **options):
    with subprocess.Popen(command, stderr=subprocess.DEVNULL, **options) as server:
        try:
            while True:
                assert server.poll() is None, f"{command[0]} did not start"
                try:
                    connection = connect()
                    break
                except (psycopg.OperationalError, pymysql.OperationalError):
                    time.sleep(0.1)
            with connection:
                yield connection
        finally:
            server.terminate()


@contextmanager
def postgres():
    """Yields a connection that commits each statement, and the server's URL."""
    folders, port = glob("/usr/lib/postgresql/*/bin"), free_port()
    # It refuses to run as root.
    user = {"user": "nobody"} if os.geteuid() == 0 else {}
    with tempfile.TemporaryDirectory(dir="/tmp") as data:
        if user:
            shutil.chown(data, **user)
        create = [
            _program("initdb", *folders),
            "-D",
            data,
            "-U",
            "test",
            "-A",
            "trust",
            "--no-sync",
        ]
        subprocess.run([*create, "-E", "UTF8"], check=True, capture_output=True, cwd=data, **user)
        serve = [_program("postgres", *folders), "-D", data, "-p", str(port), "-k", data, "-F"]
        url = f"postgresql://test@127.0.0.1:{port}/postgres"
        with _serving(serve, lambda: psycopg.connect(url, autocommit=True), cwd=data, **user) as db:
            yield db, url


@contextmanager
def mariadb():
    """Yields a connection that commits each statement, and the server's port."""
    port = free_port()
    with tempfile.TemporaryDirectory() as data:
        serve = [
            *(_program("mariadbd", "/usr/sbin"), "--no-defaults", "--skip-grant-tables"),
            *(f"--datadir={data}", f"--socket={data}/socket", f"--port={port}"),
            *("--bind-address=127.0.0.1", "--innodb-log-file-size=4M"),
            *(["--user=root"] if os.geteuid() == 0 else []),
        ]
        with _serving(
            serve, lambda: pymysql.connect(port=port, host="127.0.0.1", autocommit=True)
        ) as db:
            yield db, port
