"""What earlier filters and gateways do to mail: for each, to the mail that it keeps and to the mail that it junks.

mailweir knows the first few by name. The others are made up or foreign, so that it has to find them itself.
"""

import email
import random
import re
import zlib
from urllib.parse import quote_from_bytes

from .situations import Change, halves, text_of, with_headers, with_tag, wrapped

RULES = [b"RULE_%s_%d" % (kind, number) for kind in (b"BODY", b"URI", b"RCVD", b"HTML") for number in range(10)]


def chance(message: bytes) -> random.Random:
    return random.Random(zlib.crc32(message))


def microsoft(level: int, verdict: bytes, folder: bytes) -> Change:
    return with_headers(
        b"X-MS-Exchange-Organization-SCL: %d\nX-Forefront-Antispam-Report: SCL:%d;SFV:%s;DIR:INB;\n"
        b"X-Microsoft-Antispam-Mailbox-Delivery: ucf:0;jmr:0;dest:%s;\n" % (level, level, verdict, folder)
    )


def among_headers(grades: list[bytes]) -> Change:
    """Puts a header with one of these grades right before the subject, where the sender's own stand."""
    return lambda message: re.sub(
        rb"(?mi)^Subject:", b"X-Gate-Grade: %s\nSubject:" % chance(message).choice(grades), message, count=1
    )


def one_of(*changes: Change) -> Change:
    return lambda message: chance(message).choice(changes)(message)


def with_part(text: bytes, first: bool) -> Change:
    """Adds a text part before or after the message's content."""

    def change(message: bytes) -> bytes:
        head, body = halves(message)
        content = rb"(?mi)^content-.*\n(?:[ \t].*\n)*"
        parts = [b"Content-Type: text/plain\n\n" + text, b"".join(re.findall(content, head)) + b"\n" + body]
        inside = b"\n--=_added\n".join(parts if first else parts[::-1])
        kind = b'Content-Type: multipart/mixed; boundary="=_added"\n\n--=_added\n'
        return re.sub(content, b"", head) + kind + inside + b"\n--=_added--\n"

    return change


def with_line(text: bytes) -> Change:
    """Puts text at the top of the body, whatever its type."""
    return lambda message: (b"\n" + text + b"\n\n").join(halves(message))


def with_links_rewritten(message: bytes) -> bytes:
    def rewritten(link: re.Match[bytes]) -> bytes:
        return b"https://scan.gate.example/go?to=" + quote_from_bytes(link[0], "").encode()

    head, body = halves(message)
    return head + b"\n" + re.sub(rb"https?://[^\s\"'<>]+", rewritten, body)


def cover_note(message: bytes) -> bytes:
    """A long note that quotes the message, and lists some of the rules that it has hit."""
    rng = chance(message)
    hits = b"".join(b" %.1f %s test %s matched\n" % (rng.random() * 3, rule, rule[::-1]) for rule in rng.sample(RULES, 8))
    return (
        b"Die Filtersoftware auf dem Rechner gate.example.org haelt die eingegangene Nachricht fuer unerwuenscht. Das "
        b"Original haengt an diesem Bericht, damit Sie es ansehen oder aehnliche Post kuenftig sperren koennen. Bei Fragen "
        b"wenden Sie sich an den Betreuer dieses Systems.\n\nVorschau: " + b" ".join(text_of(message).split()[:30])
        + b"\n\nEinzelheiten: %.1f Punkte, 5.0 benoetigt\n" % (5 + rng.random() * 20) + hits
    )


def reported(head: bytes, message: bytes) -> bytes:
    return (
        head + b'Content-Type: multipart/mixed; boundary="=_note"\n\n--=_note\nContent-Type: text/plain\n\n'
        + cover_note(message) + b"\n--=_note\nContent-Type: message/rfc822\n\n" + message + b"\n--=_note--\n"
    )


def wrapped_by_milter(message: bytes) -> bytes:
    """The headers stay, and only the body is replaced."""
    return reported(re.sub(rb"(?mi)^content-.*\n(?:[ \t].*\n)*", b"", halves(message)[0]), message)


def wrapped_upstream(message: bytes) -> bytes:
    """A provider outside the site sends a notice in its own name."""
    subject = str(email.message_from_bytes(message)["subject"]).encode("ascii", "replace")
    head = (
        b"Received: from gate.provider.example (gate.provider.example [198.51.100.7]) by mx.example.org\n"
        b"From: Quarantine <notice@provider.example>\nTo: ana@example.org\nMessage-ID: <%d@provider.example>\n"
        b"Subject: Held: %s\n" % (zlib.crc32(message), subject)
    )
    return reported(head, message)


def through_relay(message: bytes) -> bytes:
    hop = b"Received: from hold.provider.example (hold.provider.example [198.51.100.9]) by mx.example.org\n"
    return hop + re.sub(rb"\AFrom .*\n", b"", message)


WARNING = (
    b"Our gateway has held this letter back because it looks like something you did not ask for. If you were waiting for "
    b"it, tell the service desk on extension 4100, and we will let the next one through. Never send money or give away "
    b"your account details in answer to a letter like this one, however urgent it may sound."
)
ALL_CLEAR = b"Checked by the Example gateway, version 7: nothing harmful turned up. Questions go to the service desk."

MARKS: dict[str, tuple[Change, Change]] = {
    "subject tag": (bytes, with_tag(b"***SPAM***")),
    "provider's headers": (microsoft(1, b"NSPM", b"I"), microsoft(5, b"SPM", b"J")),
    "report wrapper": (bytes, wrapped),
    "unknown tag": (bytes, with_tag(b"[Roskaposti?]")),
    "three unknown tags": (bytes, one_of(*map(with_tag, [b"[Roskaposti]", b"<<Skrap>>", b"UNWANTED -"]))),
    "unknown header": (among_headers([b"fine"]), among_headers([b"poor", b"bad", b"worst"])),
    "unknown banner": (bytes, with_line(WARNING)),
    "unknown banner in a part": (bytes, with_part(WARNING, first=True)),
    "unknown footer on kept mail": (with_part(ALL_CLEAR, first=False), bytes),
    "links rewritten in kept mail": (with_links_rewritten, bytes),
    "links rewritten in junk": (bytes, with_links_rewritten),
    "wrapper from a milter": (bytes, wrapped_by_milter),
    "wrapper from upstream": (bytes, wrapped_upstream),
    "quarantine relay": (bytes, through_relay),
}
