"""Makes Maildirs, and puts mail in them as a mail server does."""

import os
import shutil
from pathlib import Path


def make(folder: Path) -> Path:
    """Makes a Maildir or one of its folders, unless it exists."""
    for part in "cur", "new", "tmp":
        (folder / part).mkdir(parents=True, exist_ok=True)
    return folder


def put_read(folder: Path, name: str, message: bytes, came: float | None = None) -> None:
    """Puts a message that has been read in a folder. `came` is the time of its arrival."""
    file = folder / f"cur/{name}:2,S"
    file.write_bytes(message)
    if came is not None:
        os.utime(file, (came, came))


def deliver(inbox: Path, name: str, message: bytes, owner: str | None = None) -> Path:
    """Delivers a new message, with `name` as its Message-ID, and returns its file."""
    draft = inbox / "tmp" / name
    draft.write_bytes(b"Message-ID: <%s>\n%s" % (name.encode(), message))
    if owner:
        shutil.chown(draft, owner)
    return draft.rename(inbox / "new" / name)
