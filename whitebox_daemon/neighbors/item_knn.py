"""ItemKNN: an item scores the summed cosines of those of its k neighbours that the user has."""

from typing import Any, Self

from whitebox_daemon.neighbors.graph import item_graph
from whitebox_daemon.neighbors.recommending import ItemRecommender


class ItemKNN(ItemRecommender):
    def __init__(
        self,
        k: int = 10,
        *,
        method: str = "exact",
        alpha: int = 2,
        gamma: int = 2,
        binary: bool = True,
        threads: int | None = None,
    ) -> None:
        super().__init__(binary, threads)
        self.k, self.method, self.alpha, self.gamma = k, method, alpha, gamma

    def fit(self, matrix: Any) -> Self:
        self.weights = item_graph(
            self.prepare(matrix),
            self.k,
            self.method,
            alpha=self.alpha,
            gamma=self.gamma,
            threads=self.threads,
        )
        return self
