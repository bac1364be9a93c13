"""What one attached file costs in `mailweir check`."""

import base64
from pathlib import Path

from .program import Instance
from .usage import command_cpu_seconds


def mail(file: bytes) -> bytes:
    headers = b"Subject: x\nContent-Type: application/octet-stream\nContent-Transfer-Encoding: base64\n\n"
    return headers + base64.encodebytes(file)


def print_cost(instance: Instance, path: Path, name: str, file: bytes) -> None:
    """Prints the CPU time for each further copy of the message, which leaves out the command's start."""

    def check_ms(copies: int) -> float:
        return 1000 * command_cpu_seconds(instance.run, "check", *[path] * copies)

    path.write_bytes(mail(file))
    repeats = 100 if check_ms(1) < 10 else 2
    once, often = (min(check_ms(copies) for _ in range(3)) for copies in (1, 1 + repeats))
    print(f"{name:<42} {len(file) // 1000:>5} kB {(often - once) / repeats:>7.2f} ms", flush=True)
