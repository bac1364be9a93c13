"""The release build as a running daemon, and what Postfix says to its milter."""

import json
import os
import re
import struct
import subprocess
import time
import urllib.request
from collections.abc import Callable
from pathlib import Path

from usage import cpu_seconds

MAILWEIR = os.environ.get("MAILWEIR", Path(__file__).parent.parent / "target/release/mailweir")


def wait(is_done: Callable[[], object], most: float = 1800) -> float:
    started = time.monotonic()
    while not is_done() and time.monotonic() - started < most:
        time.sleep(0.002)
    return time.monotonic() - started


class Daemon:
    def __init__(self, work: Path) -> None:
        command = [str(MAILWEIR), "run", "--state", f"{work}/state", "--config", f"{work}/config", "--http", "127.0.0.1:0"]
        self.started, self.process = time.monotonic(), subprocess.Popen(command, stderr=(work / "log").open("w"))
        self.folder, self.claim = Path(f"/proc/{self.process.pid}"), work / "state/daemon"
        self.log, self.seen = (work / "log").open(errors="replace"), ""

    def has_logged(self, text: str) -> bool:
        self.seen = self.seen[-100_000:] + self.log.read()
        return text in self.seen

    def report(self, name: str) -> None:
        wait(lambda: self.has_logged("scan complete"))
        took, read = time.monotonic() - self.started, re.findall(r"scan complete.* messages=(\d+)", self.seen)[0]
        cpu = cpu_seconds([self.folder])
        print(f"{name}: {took:.2f} s, CPU {cpu:.1f} s, {read} messages read, peak {self.memory('VmHWM')} MiB", flush=True)

    def is_trained(self) -> bool:
        time.sleep(0.1)
        with urllib.request.urlopen(f"http://{json.loads(self.claim.read_text())['address']}/metrics") as page:
            return b"\nmailweir_retrain_due 0" in page.read()

    def memory(self, kind: str) -> int:
        return int(re.findall(rf"{kind}:\s*(\d+)", (self.folder / "status").read_text())[0]) // 1024

    def deliver(self, maildir: Path, name: str, message: bytes) -> bool:
        """Says whether the message was filed."""
        (maildir / "tmp" / name).write_bytes(b"Message-ID: <%s>\n%s" % (name.encode(), message))
        (maildir / "tmp" / name).rename(maildir / "new" / name)
        wait(lambda: self.has_logged(f'entrance=maildir message_id="<{name}>"'))
        return wait(lambda: not (maildir / "new" / name).exists(), 0.2) < 0.2

    def stop(self) -> None:
        self.process.terminate()
        self.process.wait()


def frame(command: bytes, data: bytes = b"") -> bytes:
    return struct.pack(">I", len(data) + 1) + command + data


MILTER_OFFER = frame(b"O", struct.pack(">III", 6, 0x1FF, 0x1FFFFF))
MILTER_ENVELOPE = frame(b"M", b"<a@b.example>\0") + frame(b"R", b"<ana@example.test>\0")


def milter_frames(message: bytes) -> bytes:
    """A frame for each header, then the body and the end."""
    head, _, body = message.partition(b"\n\n")
    headers = (line.partition(b":") for line in re.split(rb"\n(?![ \t])", head))
    frames = [frame(b"L", name + b"\0" + value.lstrip() + b"\0") for name, _, value in headers]
    frames += [frame(b"B", body[start : start + 65535]) for start in range(0, len(body), 65535)]
    return b"".join(frames) + frame(b"E")
