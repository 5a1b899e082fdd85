"""When a fit by batches stops."""

import numpy as np


class Plateau:
    """Follows the steps of a fit, and stops none before every batch has been seen.

    The smoothed loss is the sum of each batch's latest, so that it moves only when a batch does
    better or worse than it did itself. It improves if it falls by ``10 * tol`` of itself a pass.
    """

    def __init__(self, batches: int, tol: float, patience: int | None):
        self.costs = np.zeros(batches)
        self.tol, self.patience = tol, patience
        self.history: list[float] = []
        self.steps = self.stalled = 0
        self.total, self.record = 0.0, np.inf
        self.done = False

    def reached(self, change: float, cost: float) -> bool:
        """Record a step: the relative change in the basis, and the batch's objective."""
        batches = len(self.costs)
        turn, index = divmod(self.steps, batches)
        self.total += cost - self.costs[index]
        self.costs[index] = cost
        self.history[turn:] = [self.total]
        self.steps += 1
        if self.steps < batches:
            return False
        self.stalled += 1
        if self.total < self.record * max(0, 1 - 10 * self.tol * self.stalled / batches):
            self.stalled = 0
        self.record = self.total if self.stalled == 0 or np.isinf(self.record) else self.record
        still = self.tol > 0 and change <= self.tol
        self.done = bool(still or (self.patience is not None and self.stalled >= self.patience))
        return self.done
