"""The live page's one script, and the digest by which a browser lets it run and no other."""

import base64
import hashlib
from pathlib import Path

SCRIPT = Path(__file__).with_name("refresh.js").read_text(encoding="utf-8")
DIGEST = "sha256-" + base64.b64encode(hashlib.sha256(SCRIPT.encode()).digest()).decode()
