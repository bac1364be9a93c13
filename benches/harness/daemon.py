"""A running daemon: its log, its addresses and what it has spent."""

import os
import re
import subprocess
import time
import urllib.request
from pathlib import Path
from typing import Self

from . import maildir, usage
from .program import Instance

PASSWORD = "bench"


class Daemon:
    """Starts at once. Use it in a `with` statement, whose end stops it."""

    def __init__(self, instance: Instance, *options: object, http: str = "127.0.0.1:0") -> None:
        command = [*instance.command, "run", "--http", http, *map(str, options)]
        self.log_path, self.started = instance.work / "log", time.monotonic()
        with self.log_path.open("w") as log:
            self.process = subprocess.Popen(command, stderr=log, env=os.environ | {"MAILWEIR_PASSWORD": PASSWORD})
        self.folder = Path(f"/proc/{self.process.pid}")
        self.log, self.seen = self.log_path.open(errors="replace"), ""
        self.addresses: dict[str, str] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.terminate()
        try:
            self.process.wait(60)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()
        self.log.close()

    def has_logged(self, text: str) -> bool:
        """Looks only at the log's last lines, which `seen` holds. If the daemon has ended, so does the driver."""
        has_ended = self.process.poll() is not None
        self.seen = self.seen[-100_000:] + self.log.read()
        if has_ended:
            raise SystemExit(f"the daemon ended before it logged {text!r}:\n{self.seen[-2000:]}")
        return text in self.seen

    def wait_for(self, text: str) -> None:
        usage.wait(lambda: self.has_logged(text))
        if text not in self.seen:
            raise SystemExit(f"the daemon never logged {text!r}")

    def address(self, listener: str = "http") -> str:
        """Waits until it listens, and returns HOST:PORT."""
        if listener not in self.addresses:
            pattern = re.compile(rf"listening on={listener} address=(\S+)\n")

            def found() -> list[str]:
                self.has_logged("listening")
                return pattern.findall(self.log_path.read_text(errors="replace"))

            usage.wait(found)
            self.addresses[listener] = found()[0]
        return self.addresses[listener]

    def url(self) -> str:
        return f"http://{self.address()}"

    def is_trained(self) -> bool:
        time.sleep(0.1)
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"{self.url()}/metrics") as page:
            return b"\nmailweir_retrain_due 0" in page.read()

    def cpu_seconds(self) -> float:
        return usage.cpu_seconds([self.folder])

    def memory(self, kind: str) -> int:
        """A line of /proc/PID/status, such as VmRSS or VmHWM, in MiB."""
        return int(re.findall(rf"{kind}:\s*(\d+)", (self.folder / "status").read_text())[0]) // 1024

    def deliver(self, inbox: Path, name: str, message: bytes) -> bool:
        """Delivers a message to a watched Maildir, and says whether it was filed."""
        file = maildir.deliver(inbox, name, message)
        self.wait_for(f'entrance=maildir message_id="<{name}>"')
        return usage.wait(lambda: not file.exists(), 0.2) < 0.2
