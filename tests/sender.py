"""usage: sender.py FOLDER keys
       sender.py FOLDER dkim DOMAIN SELECTOR simple|relaxed < MESSAGE
       sender.py FOLDER arc DOMAIN RESULTS < MESSAGE

Plays the senders and forwarders of the DNS tests, with dkimpy. `keys` makes an RSA and an Ed25519 key in FOLDER,
and prints their TXT records. The selector `ed` signs with the second key, and any other with the first.
"""

import base64
import subprocess
import sys
from pathlib import Path

import dkim
import nacl.signing

folder, action, *words = sys.argv[1:]
rsa_key, ed_key = Path(folder, "rsa.key"), Path(folder, "ed.key")


def make_keys() -> None:
    subprocess.check_call(["openssl", "genrsa", "-traditional", "-out", rsa_key, "2048"])
    public = subprocess.check_output(["openssl", "rsa", "-in", rsa_key, "-pubout", "-outform", "DER"])
    text = base64.b64encode(public).decode()
    print(f'"v=DKIM1; p={text[:200]}" "{text[200:]}"')
    key = nacl.signing.SigningKey.generate()
    ed_key.write_bytes(base64.b64encode(bytes(key)))
    print(f'"v=DKIM1; k=ed25519; p={base64.b64encode(bytes(key.verify_key)).decode()}"')


def sign(message: bytes, domain: bytes, selector: bytes, form: bytes) -> bytes:
    key, algorithm = (ed_key, b"ed25519-sha256") if selector == b"ed" else (rsa_key, b"rsa-sha256")
    names = [b"from", b"to", b"subject", b"message-id", b"x-odd", b"x-bare", b"x-empty"]
    options = {"canonicalize": (form, form), "signature_algorithm": algorithm, "include_headers": names}
    return dkim.sign(message, selector, domain, key.read_bytes(), **options)


def seal(message: bytes, domain: bytes, results: bytes) -> bytes:
    header = b"Authentication-Results: %s; %s\r\n" % (domain, results)
    return b"".join(dkim.arc_sign(header + message, b"rsa", domain, rsa_key.read_bytes(), domain))


if action == "keys":
    make_keys()
else:
    message = sys.stdin.buffer.read()
    arguments = [message.replace(b"\n", b"\r\n"), *map(str.encode, words)]
    added = sign(*arguments) if action == "dkim" else seal(*arguments)
    sys.stdout.buffer.write(added.replace(b"\r\n", b"\n") + message)
