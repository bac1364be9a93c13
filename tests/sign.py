"""usage: sign.py sign|verify KEY < MESSAGE

Signs a message with DKIM's strictest canonicalisation, or says whether its signature holds.
"""

import base64
import subprocess
import sys
from pathlib import Path

import dkim

action, key = sys.argv[1:]
message = sys.stdin.buffer.read()
if action == "sign":
    signature = dkim.sign(message, b"s", b"far.example", Path(key).read_bytes(), canonicalize=(b"simple", b"simple"))
    sys.stdout.buffer.write(signature + message)
else:
    public = subprocess.check_output(["openssl", "rsa", "-in", key, "-pubout", "-outform", "DER"])
    print(dkim.verify(message, dnsfunc=lambda *_, **__: b"v=DKIM1; p=" + base64.b64encode(public)))
