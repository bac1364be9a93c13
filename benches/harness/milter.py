"""What Postfix says to a milter."""

import re
import struct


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
