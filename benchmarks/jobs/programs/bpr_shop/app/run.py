"""Retrains the home page's shelves with BPR, unless the model has already seen this export."""

import json
import logging
import sys
from pathlib import Path

from engine.pipeline import Pipeline

Path("../log").mkdir(exist_ok=True)
logging.basicConfig(filename="../log/retrain.log", level="INFO", format="%(asctime)s %(message)s")
Pipeline(json.loads(Path("conf", f"{sys.argv[1]}.json").read_text())).run()
