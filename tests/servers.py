"""PostgreSQL and MySQL servers of our own, on free loopback ports, for tests and benchmarks."""

import os
import secrets
import shutil
import socket
import sqlite3
import subprocess
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.parse import urlsplit


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


def _server_user():
    """A server refuses to run as root."""
    return "nobody" if os.name == "posix" and os.geteuid() == 0 else None


def postgres_programs():
    """The folder of the server's programs, which Debian keeps off the path, or None."""
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    initdb = shutil.which("initdb") or (debian[-1] if debian else None)
    return Path(initdb).resolve().parent if initdb else None


@contextmanager
def postgres_server():
    """Give the URL, with its password, of a new server's empty database."""
    programs = postgres_programs()
    password = f"pw{secrets.token_hex(8)}"
    user = _server_user()
    with tempfile.TemporaryDirectory(prefix="eprofits-postgres-") as name:
        folder = Path(name)

        def run(program, *words):
            command = [programs / program, "-D", folder / "data", *words]
            subprocess.run(command, check=True, cwd=folder, user=user, stdout=subprocess.DEVNULL)

        (folder / "password").write_text(password)
        if user:
            shutil.chown(folder, user)
            shutil.chown(folder / "password", user)
        account = ["--username=analyst", "--auth=scram-sha-256", "--pwfile=password"]
        run("initdb", *account, "--encoding=UTF8", "--locale=C", "--no-sync")
        port = _free_port()
        # The zone and the style of dates are odd, as no result may depend on them.
        settings = {"listen_addresses": "127.0.0.1", "port": port, "unix_socket_directories": ""}
        settings |= {"fsync": "off", "timezone": "Pacific/Auckland", "datestyle": "SQL, DMY"}
        with (folder / "data" / "postgresql.conf").open("a") as file:
            file.writelines(f"{key} = '{value}'\n" for key, value in settings.items())
        run("pg_ctl", "start", "--wait", "--log=log")
        try:
            yield f"postgresql://analyst:{password}@127.0.0.1:{port}/postgres"
        finally:
            run("pg_ctl", "stop", "--wait", "--mode=immediate")


def mysql_program():
    """MySQL's server if it is on the path, or else MariaDB's, or None."""
    path = os.pathsep.join([os.environ["PATH"], "/usr/sbin"])
    program = shutil.which("mysqld", path=path) or shutil.which("mariadbd", path=path)
    return Path(program).resolve() if program else None


@contextmanager
def mysql_server():
    """Give the URL, with its password, of a new MySQL or MariaDB server."""
    program = mysql_program()
    password = f"pw{secrets.token_hex(8)}"
    user = _server_user()
    with tempfile.TemporaryDirectory(prefix="eprofits-mysql-") as name:
        folder = Path(name)
        (folder / "account.sql").write_text(
            f"CREATE USER analyst@'127.0.0.1' IDENTIFIED BY '{password}';\n"
            "GRANT ALL ON *.* TO analyst@'127.0.0.1' WITH GRANT OPTION;\n"
        )
        if user:
            shutil.chown(folder, user)
        common = ["--no-defaults", f"--datadir={folder / 'data'}"]
        quietly = {"cwd": folder, "user": user, "stdout": subprocess.DEVNULL}
        if program.name == "mariadbd":
            install = ["mariadb-install-db", *common, "--skip-test-db"]
        else:
            install = [program, *common, "--initialize"]
        subprocess.run(install, check=True, **quietly)
        port = _free_port()
        settings = {
            "bind-address": "127.0.0.1",
            "port": port,
            "socket": folder / "socket",
            "loose-mysqlx": "OFF",
            "skip-name-resolve": "ON",
            "init-file": folder / "account.sql",
            "log-error": folder / "log",
            "innodb-flush-log-at-trx-commit": 0,
            # These are as unhelpful as can be, since no result may depend on them.
            "default-time-zone": "+12:00",
            "character-set-server": "latin1",
            "default-storage-engine": "MyISAM",
            "sql-mode": "",
            "max-allowed-packet": "4M",
        }
        flags = [f"--{key}={value}" for key, value in settings.items()]
        with subprocess.Popen([program, *common, *flags], **quietly) as server:
            try:
                while not (folder / "socket").exists():
                    assert server.poll() is None, (folder / "log").read_text()
                    time.sleep(0.05)
                yield f"mysql://analyst:{password}@127.0.0.1:{port}"
            finally:
                server.kill()


def run_sql(address, *statements):
    """Run and commit them with the database's own driver, and give the last one's rows."""
    with closing(_connect(address)) as connection:
        cursor = connection.cursor()
        for statement in statements:
            cursor.execute(statement)
        rows = list(cursor.fetchall()) if cursor.description else None
        connection.commit()
        return rows


def _connect(address):
    if address.startswith("postgresql:"):
        import psycopg

        return psycopg.connect(address)
    if address.startswith("mysql:"):
        import pymysql

        url = urlsplit(address)
        account = {"user": url.username, "password": url.password}
        return pymysql.connect(host=url.hostname, port=url.port, database=url.path[1:], **account)
    if address.endswith(".duckdb"):
        import duckdb

        return duckdb.connect(address)
    return sqlite3.connect(address)
