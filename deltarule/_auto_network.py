"""A network at an automatic rate: standard scores in and out, and steps that cannot overshoot their sample."""

import math
from typing import TYPE_CHECKING

import numpy as np

from deltarule._engines import Layers
from deltarule._given_rate import DescentTrainer
from deltarule._native._shuffle import Permutation
from deltarule._standardised import StandardisedEngine
from deltarule._types import Array, DType

if TYPE_CHECKING:
    from deltarule._native import _core

SHARE = 0.5  # of its sample's squared error that one step may remove
HALVINGS = 6  # of the rate, one at each plateau, before `fit` stops
PLATEAU_SAMPLES = 400  # a plateau lasts at least this many samples, and three epochs
SATURATING_LENGTH = 8  # of a hidden unit's weights on standard scores
BOLDNESS = 4  # the rate over one that is always safe; the bound on each step catches what is not


class NetworkEngine(StandardisedEngine):
    learner: "_core.Network"

    def __init__(
        self, learner: "_core.Network", dtype: DType, layers: dict[str, "_core.Parameters"], stiffness: float
    ) -> None:
        scores = {"inputs": learner.inputs, "targets": learner.targets}
        super().__init__(learner, dtype, layers, {name: score for name, score in scores.items() if score})
        self.rate = BOLDNESS / (stiffness * sum(layer.shape[1] + 1 for layer in layers.values()))
        self.slow_to(1, 1)

    def slow_to(self, rate: float, share: float) -> None:
        self.learner.set_rate(self.rate * rate)
        self.learner.share = SHARE * share

    def _target_map(self) -> tuple[Array, Array]:
        """The centre and spread of the targets."""
        if "targets" not in self.scores:
            return np.zeros(self.learner.n_outputs), np.ones(self.learner.n_outputs)
        centre, scale = self.map("targets")
        return centre, np.divide(1, scale, out=np.zeros_like(scale), where=scale > 0)

    def parameters(self) -> Layers:
        first, *middle, (weights, bias) = super().parameters()
        centre, spread = self._target_map()
        last = (weights * spread[:, None]).astype(self.dtype), (bias * spread + centre).astype(self.dtype)
        return [self.in_raw_inputs(*first), *middle, last]

    def assign(self, parameters: Layers) -> None:
        self.freeze()
        first, *middle, (last_weights, last_bias) = parameters
        centre, spread = self._target_map()
        last = last_weights / spread[:, None], (last_bias - centre) / spread
        self.assign_stored([self.in_scores(*first), *middle, last])

    def take_loss(self) -> float:
        self.learner.parameters.loss[: self.learner.n_outputs] *= self._target_map()[1] ** 2
        return super().take_loss()


class NetworkTrainer(DescentTrainer):
    engine: NetworkEngine

    def begin(self) -> None:
        engine, data = self.engine, self.data
        given = engine.parameters() if engine.scores["inputs"].frozen else None
        engine.survey(data)
        if given:
            engine.assign(given)
        weights, bias = engine.learning_layers[0].unpack()
        self.oversized = np.median(np.hypot(np.linalg.norm(weights, axis=1), bias)) > SATURATING_LENGTH
        self.normalise_sample_weight()
        self.baseline = float(data.target_moments()[1].sum())
        self.halvings, self.settled = 0, False
        engine.learner.steered = True
        super().begin()

    def run_epoch(self, order: Permutation | None) -> float:
        options = self.options
        slowdown = (1 - options.momentum) / 2**self.halvings
        self.engine.slow_to(slowdown / math.sqrt(options.batch_size), slowdown * min(1, 4 / options.batch_size))
        loss = super().run_epoch(order)
        score = self.objective(loss)
        patience = max(3 / (1 - options.momentum), PLATEAU_SAMPLES / self.data.X.n_rows / (self.halvings + 1))
        # The slack lets a loss that falls for ever, as on separable classes, count as flat.
        if score < self.best - options.tol * (score + self.baseline):
            self.best, self.stale = score, 0
        elif self.stale + 1 < patience:
            self.stale += 1
        else:
            self.settled, self.halvings, self.stale = self.halvings == HALVINGS, min(self.halvings + 1, HALVINGS), 0
        self.settled |= score < options.tol**2 * self.baseline
        return loss

    def has_converged(self, loss: float) -> bool:
        return self.settled

    def diagnose(self) -> str | None:
        if self.oversized and self.best > self.baseline / 20:
            return (
                "the given weights are too large for the scale of X, and learning stalled; scale them or leave them out"
            )
        return super().diagnose()

    def end(self) -> None:
        self.engine.learner.steered = False
        self.engine.slow_to(1, 1)
        self.engine.count_as_weighted(self.mean_weight)
        super().end()
