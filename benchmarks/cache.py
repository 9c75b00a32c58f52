"""Results kept on disk, so that a benchmark resumes where it stopped."""

import hashlib
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchmarks.datasets import CACHE


def cache_path(kind: str, key: str) -> Path:
    return CACHE / kind / f"{hashlib.sha256(key.encode()).hexdigest()[:20]}.json"


def cached(kind: str, key: str, measure: Callable[[], Any]) -> Any:
    path = cache_path(kind, key)
    if not path.exists():
        result = measure()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps({"key": key, "result": result}))
    return json.loads(path.read_text())["result"]
