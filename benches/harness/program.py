"""The binary that is measured: the release build, unless MAILWEIR or MAILWEIR_BINARY names another."""

import json
import os
import subprocess
from pathlib import Path
from typing import Any

RELEASE_BUILD = Path(__file__).resolve().parents[2] / "target/release/mailweir"
MAILWEIR = os.environ.get("MAILWEIR") or os.environ.get("MAILWEIR_BINARY") or str(RELEASE_BUILD)


def output(*command: object) -> str:
    """What a command prints. If it fails, the driver ends with the command's complaint."""
    words = [str(word) for word in command]
    done = subprocess.run(words, capture_output=True, text=True, errors="replace", check=False)
    if done.returncode != 0:
        raise SystemExit(f"{' '.join(words)[:200]} failed with status {done.returncode}:\n{done.stderr}")
    return done.stdout


def example(name: str, *arguments: object) -> list[str]:
    """The lines that one of the workspace's example programs prints."""
    return output("cargo", "run", "--quiet", "--example", name, "--", *arguments).split("\n")[:-1]


class Instance:
    """One installation: a state folder and a configuration file. `work` holds its files."""

    def __init__(self, work: Path, config: str = "", program: str = MAILWEIR, state: Path | None = None) -> None:
        self.work, self.state = work, state or work / "state"
        (work / "config").write_text(config)
        self.command = [program, "--state", str(self.state), "--config", str(work / "config")]

    def run(self, *words: object) -> str:
        return output(*self.command, *words)

    def status(self) -> Any:
        return json.loads(self.run("status", "--json"))
