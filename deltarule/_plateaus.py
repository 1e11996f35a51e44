"""How `fit` lowers an automatic rate: a step down at each plateau of the loss, until that gains nothing."""

import math
from dataclasses import dataclass

LOWEST_RATE = 1 / 256  # of the first
WORTH_A_CYCLE = 30  # margins that a cycle of falling rates must gain, for another to follow


@dataclass
class Plateaus:
    """Follows a score, the loss as a share of the targets' spread. It is flat within tol · (score + slack)."""

    tol: float
    slack: float
    plenty: bool  # whether one epoch is evidence enough, and the rate can fall faster
    quiet: bool  # whether the first rate is already so low that a flat score there is final
    cycles: bool  # whether some directions may be slow, so that noise can pass for a plateau

    slowdown: float = 1.0
    settled: bool = False
    best: float = math.inf
    previous: float = math.inf
    last_cycle: float = math.inf
    stale: int = 0

    def follow(self, score: float) -> None:
        margin = self.tol * (score + self.slack)
        flat = abs(score - self.previous) <= margin
        self.stale = 0 if score < self.best - margin else self.stale + 1
        self.previous, self.best = score, min(self.best, score)
        if self.stale >= (1 if self.plenty else 2):
            self.settled = self.slowdown <= LOWEST_RATE or (flat and self.plenty and (self.slowdown < 1 or self.quiet))
            self.slowdown, self.stale = max(self.slowdown / (4 if self.plenty else 2), LOWEST_RATE), 0
        if self.settled and self.cycles and min(self.best, self.last_cycle - self.best) > WORTH_A_CYCLE * margin:
            self.settled, self.slowdown, self.last_cycle = False, 1.0, self.best
