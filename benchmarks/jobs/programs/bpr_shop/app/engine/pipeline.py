import hashlib
import json
import logging
from pathlib import Path

from implicit.cpu.bpr import BayesianPersonalizedRanking

from engine.feedback import liked_matrix

log = logging.getLogger(__name__)


class Pipeline:
    def __init__(self, conf):
        self.conf = conf
        self.folder = Path(conf["models"])

    def run(self):
        self.folder.mkdir(exist_ok=True)
        with Path(self.conf["ratings"]).open("rb") as f:
            digest = hashlib.file_digest(f, "sha1").hexdigest()
        saved = self.folder / f"bpr-{digest[:10]}.npz"
        likes = liked_matrix(self.conf["ratings"], self.conf["liked_from"])
        if saved.exists():
            log.info("no new ratings, keeping %s", saved.name)
            model = BayesianPersonalizedRanking.load(saved)
        else:
            model = BayesianPersonalizedRanking(num_threads=1, random_state=3, **self.conf["bpr"])
            model.fit(likes, show_progress=False, callback=self.on_epoch)
            model.save(saved)
        self.publish(model, likes)

    def on_epoch(self, epoch, seconds, correct, skipped):
        log.info("epoch %d: %.2f s, %d correct, %d skipped", epoch, seconds, correct, skipped)

    def publish(self, model, likes):
        with (self.folder / "shelves.jsonl").open("w") as out:
            for start in range(0, likes.shape[0], 2000):
                users = list(range(start, min(start + 2000, likes.shape[0])))
                shelves, _ = model.recommend(users, likes[users], N=self.conf["shelf_size"])
                for user, shelf in zip(users, shelves.tolist(), strict=True):
                    out.write(json.dumps({"user": user, "items": shelf}) + "\n")
        log.info("published")
