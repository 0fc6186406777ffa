# lab: --no-kubelet
"""`ebb` is one static file that works in any root."""

import contextlib
import json
import os
import shutil
import socket
import socketserver
import threading
from pathlib import Path

import pytest

from harness import REPO, kubectl, lab, run

EBB = Path(os.environ["EBB_BIN"], "ebb")
# A static program would crash in these modules if it loaded them.
NSSWITCH = "hosts: mdns4_minimal myhostname nis db files dns\n"


def write(root, path, text):
    (root / path).parent.mkdir(parents=True, exist_ok=True)
    (root / path).write_text(text)


def prepare(root):
    """The kubeconfig has the server's name and no certificate authority, so `ebb` must find both in the root."""
    config = json.loads(kubectl("config", "view", "--raw", "--flatten", "--output=json"))
    config["clusters"][0]["cluster"] = {"server": "https://kubernetes.default.svc"}
    write(root, "kubeconfig", json.dumps(config))
    write(root, "etc/hosts", f"{lab.ADDRESS} kubernetes.default.svc\n")
    shutil.copy(EBB, root)


def stuck(root, **variables):
    done = run(shutil.which("chroot"), root, "/ebb", "--kubeconfig=/kubeconfig", "stuck", env=variables, check=False)
    return done.stdout + done.stderr


class Answer(socketserver.BaseRequestHandler):
    """Answers each DNS question for an IPv4 address with the lab's, and any other with nothing."""

    def handle(self):
        question, server = self.request
        record = bytes.fromhex("c00c 0001 0001 00000000 0004") + socket.inet_aton(lab.ADDRESS)
        count = int(question.endswith(b"\0\1\0\1"))
        header = question[:2] + bytes.fromhex(f"8180 0001 000{count} 0000 0000")
        server.sendto(header + question[12:] + record * count, self.client_address)


@contextlib.contextmanager
def name_server(address):
    with socketserver.UDPServer((address, 53), Answer) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()


@pytest.mark.parametrize("name", ["ebb", "ebb-agent", "ebb-controller"])
def test_no_program_needs_a_loader_or_a_library(name):
    listing = run("readelf", "--dynamic", "--program-headers", EBB.with_name(name)).stdout
    assert "LOAD" in listing and "INTERP" not in listing and "NEEDED" not in listing


@pytest.mark.parametrize("bundle", ["etc/ssl/certs/ca-certificates.crt", "etc/pki/tls/certs/ca-bundle.crt",
                                    "etc/ssl/ca-bundle.pem", "etc/ssl/cert.pem", "own.pem"])
def test_it_resolves_a_name_and_finds_the_authorities_in_an_empty_root(tmp_path, bundle):
    prepare(tmp_path)
    variables = {"SSL_CERT_FILE": "/own.pem"} if bundle == "own.pem" else {}
    assert "cannot trust the API server" in stuck(tmp_path, **variables)
    write(tmp_path, bundle, (lab.LAB / "pki/ca.crt").read_text())
    assert stuck(tmp_path, **variables).startswith("No pod is overdue.")


def test_it_asks_the_name_server_of_the_root(tmp_path):
    prepare(tmp_path)
    (tmp_path / "etc/hosts").unlink()
    write(tmp_path, "etc/resolv.conf", "nameserver 127.0.0.53\n")
    write(tmp_path, "etc/ssl/cert.pem", (lab.LAB / "pki/ca.crt").read_text())
    with name_server("127.0.0.53"):
        assert stuck(tmp_path).startswith("No pod is overdue.")


@pytest.mark.full
def test_it_works_beside_the_c_library_of_centos_7(tmp_path):
    root = tmp_path / "root"
    run("cp", "--archive", run(REPO / "tools/fetch", "centos").stdout.strip() + "/root", root)
    assert list(root.glob("lib64/libnss_nis*"))
    prepare(root)
    write(root, "etc/nsswitch.conf", NSSWITCH)
    write(root, "etc/pki/tls/certs/ca-bundle.crt", (lab.LAB / "pki/ca.crt").read_text())
    assert stuck(root).startswith("No pod is overdue.")
