import sqlite3
from contextlib import closing

from surprise import KNNBaseline, accuracy, dump
from surprise.model_selection import train_test_split

from . import settings
from .store import ratings


def save_related(algo):
    trainset = algo.trainset
    with closing(sqlite3.connect(settings.DATABASE)) as db, db:
        db.execute("DROP TABLE IF EXISTS related")
        db.execute("CREATE TABLE related (item TEXT, other TEXT, similarity REAL)")
        for i in trainset.all_items():
            for j in algo.get_neighbors(i, k=20):
                row = trainset.to_raw_iid(i), trainset.to_raw_iid(j), algo.sim[i, j]
                db.execute("INSERT INTO related VALUES (?, ?, ?)", row)


def retrain():
    trainset, testset = train_test_split(ratings, test_size=settings.TEST_SIZE, random_state=1)
    options = {"name": "pearson_baseline", "user_based": False, "min_support": 5}
    algo = KNNBaseline(k=settings.NEIGHBOURS, sim_options=options).fit(trainset)
    predictions = algo.test(testset[: settings.RATINGS_TO_CHECK])
    accuracy.rmse(predictions)
    settings.MODEL_FILE.parent.mkdir(exist_ok=True)
    save_related(algo)
    dump.dump(settings.MODEL_FILE, predictions=predictions, algo=algo)
