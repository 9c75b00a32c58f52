"""Cross-validation, with a process for each fold."""

from multiprocessing import Manager, Process
from pathlib import Path

import numpy as np

from . import models


def run_fold(settings, sizes, train, test, fold, results):
    model = getattr(models, settings["name"])(settings, *sizes)
    model.fit(train)
    results[fold] = model.rmse(test)


def run(config):
    table = np.loadtxt(config["data"]["ratings"], delimiter=",", skiprows=1, dtype=np.int64)
    sizes = []
    for column in (0, 1):
        ids, table[:, column] = np.unique(table[:, column], return_inverse=True)
        sizes.append(len(ids))

    count = config["data"].getint("folds")
    folds = np.random.default_rng(0).integers(count, size=len(table))
    with Manager() as manager:
        results, processes = manager.dict(), []
        for fold in range(count):
            split = table[folds != fold], table[folds == fold]
            arguments = dict(config["model"]), sizes, *split, fold, results
            processes.append(Process(target=run_fold, args=arguments))
            processes[-1].start()
        for process in processes:
            process.join()
        lines = [f"fold {fold}: RMSE {results[fold]:.4f}\n" for fold in range(count)]

    folder = Path(config["output"]["folder"])
    folder.mkdir(exist_ok=True)
    (folder / "rmse.txt").write_text("".join(lines))
