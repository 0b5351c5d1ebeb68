"""A PostgreSQL server of our own, on a free loopback port, for tests and benchmarks."""

import os
import secrets
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path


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
    user = "nobody" if os.name == "posix" and os.geteuid() == 0 else None  # it refuses root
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
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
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
