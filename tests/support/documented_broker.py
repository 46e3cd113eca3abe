"""The broker that the manual's Mosquitto files set up, with TLS, passwords and access rules."""

import shutil
import subprocess
from contextlib import contextmanager

from edgewarden.demo.broker import HOST, free_port
from tests.support.mosquitto import mosquitto_program
from tests.support.processes import background
from tests.support.schemas import DOCS


@contextmanager
def documented_broker(folder):
    """docs/operating/mosquitto, moved to loopback. Writes people's logins, and yields both of its ports."""

    def openssl(name, *more):
        request = ("req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", f"/CN={name}")
        subprocess.run(
            ["openssl", *request, "-keyout", f"{name}.key", "-out", f"{name}.crt", *more],
            cwd=folder,
            check=True,
            capture_output=True,
        )

    openssl("ca", "-addext", "keyUsage=keyCertSign")
    for name in ("broker", "cart"):
        openssl(name, "-CA", "ca.crt", "-CAkey", "ca.key", "-addext", f"subjectAltName=IP:{HOST}")
    ports = {8883: free_port(), 8884: free_port()}
    (folder / "passwords").touch(0o600)
    (folder / "password").write_text("secret\n")
    for person in ("crew", "engineer"):
        subprocess.run(["mosquitto_passwd", "-b", folder / "passwords", person, "secret"], check=True)
        login = f'username = "{person}"\npassword_file = "password"'
        (folder / f"{person}.toml").write_text(
            f'[mqtt]\nurl = "mqtts://{HOST}:{ports[8884]}"\nca_file = "ca.crt"\n{login}'
        )
    shutil.copy(DOCS / "operating" / "mosquitto" / "acl", folder)
    text = (DOCS / "operating" / "mosquitto" / "mosquitto.conf").read_text()
    text = text.replace("/etc/mosquitto", str(folder)).replace("/var/lib/mosquitto", str(folder))
    for documented_port, port in ports.items():
        text = text.replace(f"listener {documented_port}", f"listener {port} {HOST}")
    (folder / "mosquitto.conf").write_text(f"user root\n{text}")
    with background(mosquitto_program(), "-c", folder / "mosquitto.conf", stderr=subprocess.PIPE, text=True) as broker:
        assert any("running" in line for line in broker.stderr)
        yield ports[8883], ports[8884]
