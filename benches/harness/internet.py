"""DNS on loopback: NSD with the tests' zone, a relay that delays its answers, and senders who sign their mail."""

import multiprocessing
import select
import socket
import subprocess
import sys
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import dkim

from .program import output
from .usage import wait

TESTS = Path(__file__).resolve().parents[2] / "tests"
SERVER, RELAY = ("127.0.0.1", 53), ("127.0.0.1", 5300)
SO_RCVBUFFORCE = 33
NSD_CONFIG = """server:
 ip-address: 127.0.0.1
 username: ""
 database: ""
 pidfile: ""
 xfrdfile: ""
 zonelistfile: {work}/zone.list
 xfrdir: {work}
 rrl-ratelimit: 0
remote-control:
 control-enable: no
zone:
 name: .
 zonefile: {work}/root.zone
"""


class Senders:
    """Messages come and go with line feeds."""

    def __init__(self, work: Path) -> None:
        self.command = [sys.executable, str(TESTS / "sender.py"), str(work)]
        self.rsa_record, self.ed_record = output(*self.command, "keys").splitlines()
        self.rsa_key = (work / "rsa.key").read_bytes()

    def run(self, message: bytes, *words: str) -> bytes:
        """Signs or seals a message with `tests/sender.py`."""
        return subprocess.run([*self.command, *words], input=message, capture_output=True, check=True).stdout

    def sign(self, message: bytes, domain: str) -> bytes:
        """Signs as most senders do, without starting a process."""
        forms = (b"relaxed", b"relaxed")
        return dkim.sign(message, b"rsa", domain.encode(), self.rsa_key, canonicalize=forms, linesep=b"\n") + message


@contextmanager
def dns_server(work: Path, senders: Senders, more_records: str) -> Iterator[None]:
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        raise SystemExit("this needs a network namespace that holds only loopback, such as that of with-rspamd")
    zone = (TESTS / "root.zone").read_text() + more_records
    (work / "root.zone").write_text(zone.replace("RSA_KEY", senders.rsa_record).replace("ED_KEY", senders.ed_record))
    (work / "nsd.conf").write_text(NSD_CONFIG.format(work=work))
    log = work / "nsd.log"
    with log.open("w") as file, subprocess.Popen(["nsd", "-d", "-c", work / "nsd.conf"], stderr=file) as nsd:
        try:
            wait(lambda: "nsd started" in log.read_text() or nsd.poll() is not None)
            if "error" in log.read_text():
                raise SystemExit(log.read_text())
            yield
        finally:
            nsd.terminate()


def roomy_socket() -> socket.socket:
    made = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    made.setsockopt(socket.SOL_SOCKET, SO_RCVBUFFORCE, 16 << 20)
    return made


def relay_answers(front: socket.socket, delay: float) -> None:
    """Asks the server one question at a time, so that no burst overflows its buffer."""
    back = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    back.connect(SERVER)
    held: deque[tuple[float, bytes, tuple[str, int]]] = deque()
    while True:
        if select.select([front], [], [], max(0, held[0][0] - time.monotonic()) if held else None)[0]:
            question, client = front.recvfrom(4096)
            due = time.monotonic() + delay
            back.send(question)
            held.append((due, back.recv(4096), client))
        while held and held[0][0] <= time.monotonic():
            front.sendto(*held.popleft()[1:])


@contextmanager
def slow_relay(delay: float) -> Iterator[None]:
    """Holds each answer back for this many seconds."""
    with roomy_socket() as front:
        front.bind(RELAY)
        process = multiprocessing.get_context("fork").Process(target=relay_answers, args=(front, delay))
        process.start()
        try:
            yield
        finally:
            process.terminate()
            process.join()
