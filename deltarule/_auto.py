"""`fit` at an automatic rate: precondition the inputs, average each epoch's weights, lower the rate at each plateau."""

import math

import numpy as np

from deltarule import _activation, _diagnosis, _passes, _whitening
from deltarule._activation import Activation
from deltarule._dataset import Dataset
from deltarule._epochs import FitOptions, Trainer
from deltarule._errors import LearningFailedError
from deltarule._native import core_for
from deltarule._native._shuffle import Permutation
from deltarule._plateaus import Plateaus
from deltarule._sparse import CrowdedTable
from deltarule._stream import StreamEngine
from deltarule._tables import spans
from deltarule._types import Array
from deltarule._whitening import Geometry

SURVEYED_ROWS = 8192  # enough for the scales of dense inputs; rare values widen them on the way
SNAPSHOTS = 16  # of the weights, per epoch
MAX_RETRIES = 8  # of an epoch that overshoots, each at a quarter of the rate
RIDGE = 3.0  # whitens a classifier's inputs only in part, as faint directions invite it to overfit
PLENTY = 100  # samples per weight
QUIET = 20  # how far below the largest step an easy problem's must be, for its noise to be negligible
QUIET_TOL = 5  # times `tol`, as that little noise is then all that tells two epochs apart
# The score below which gains count for ever less. An easy problem is solved outright; bounded units on separable
# classes would improve without end.
EASY_SLACK, USUAL_SLACK, BOUNDED_SLACK = 1e-8, 0.03, 1.0


class AutoTrainer(Trainer):
    engine: StreamEngine

    def __init__(
        self, engine: StreamEngine, data: Dataset, options: FitOptions, activation: str | Activation, decay: float
    ) -> None:
        super().__init__(engine, data, options, activation)
        self.stream, self.decay = engine.learner, decay
        if data.X.sparse and data.X.n_columns <= min(_whitening.MAX_INPUTS, 4 * data.X.row_entries):
            data.X = CrowdedTable(data.X)  # so that it can be whitened
        self.traits = _activation.traits(activation)
        self.retries = self.n_learned = 0
        self.plateaus = Plateaus(options.tol, USUAL_SLACK, False, False, False)  # until the data have been surveyed

    def begin(self) -> None:
        data, stream = self.data, self.stream
        mean, baseline = data.target_moments()
        if not np.isfinite(baseline).all():
            raise LearningFailedError(data.T.longest_row()[0], 0)
        self._survey()
        geometry = _whitening.precondition(self.engine, data, RIDGE if self.traits.bounded else 0, self.options)
        if self.from_zero and stream.scaler.centres and isinstance(self.activation, str) and not self.traits.bounded:
            for layer in self.engine.layers.values():
                layer.bias[: len(mean)] = mean
            self.engine.expect(mean)
        stream.steer()
        super().begin()
        self.normalise_sample_weight()
        self.shares = self._shares(baseline if data.sample_weight is None else data.target_moments()[1])
        self._plan(geometry)
        self.keep_best, self.engine.assigned = self.engine.checkpoint(), False

    def _shares(self, baseline: Array) -> Array:
        """The factors on the outputs' losses that make them count alike, whatever their units."""
        if self.traits.bounded:
            return np.full(len(baseline), 1 / (baseline.sum() or 1))
        return np.asarray(1 / np.where(baseline > 0, baseline, np.inf) / len(baseline))

    def _plan(self, geometry: Geometry) -> None:
        """Choose the first rate, and how to lower it."""
        options, n_rows, bounded = self.options, self.data.X.n_rows, self.traits.bounded
        easy = geometry.bottom > 0 and self.activation == "linear"  # then each epoch converges by itself
        self.cap = (1 - options.momentum) * self.stream.largest_step
        self.rate = self.full_rate = self.cap / (geometry.mean_norm + (options.batch_size - 1) * geometry.top)
        if easy:
            self.rate = min(self.rate, self.cap * _whitening.TIME_CONSTANTS / (n_rows * geometry.bottom))
        plenty = n_rows >= PLENTY * geometry.mean_norm
        quiet = easy and self.rate * geometry.mean_norm < self.cap / QUIET
        self.plateaus = Plateaus(
            tol=options.tol * (QUIET_TOL if quiet else 1),
            slack=EASY_SLACK if easy else BOUNDED_SLACK if bounded else USUAL_SLACK,
            plenty=plenty,
            quiet=quiet,
            cycles=not (geometry.bottom or bounded or plenty),
        )

    def _survey(self) -> None:
        X, dtype, weights = self.data.X, self.engine.dtype, self.data.sample_weight
        order = Permutation(X.n_rows, 0)
        n_rows = X.n_rows if weights is not None else min(X.n_rows, SURVEYED_ROWS * (8 if X.sparse else 1))
        for span in _passes.learning_spans(self.engine, 0, n_rows, _passes.chunk_rows(self.engine, X, False)):
            gains = None if weights is None else weights[order[span]]
            self.stream.observe(core_for(dtype).Samples(*X.for_core(order[span], dtype), None, None, gains))
        self.stream.hold_review()
        if not np.isfinite(self.stream.scaler.moments).all():
            raise LearningFailedError(X.longest_row()[0], 0)

    def run_epoch(self, order: Permutation | None) -> float:
        while True:
            before = self.stream.n_seen
            try:
                return self._try_epoch(order)
            except LearningFailedError:  # batches and momentum can overshoot where a lone step cannot
                self.data.require_finite(self.engine.dtype)
                if self.retries == MAX_RETRIES:
                    raise
                self._return_to_best()
                self.rate, self.cap, self.retries = self.rate / 4, self.cap / 4, self.retries + 1
                super().begin()
            finally:
                self.n_learned += self.stream.n_seen - before

    def _return_to_best(self) -> None:
        n_seen = self.stream.n_seen
        self.keep_best()
        self.stream.n_seen = n_seen

    def _try_epoch(self, order: Permutation | None) -> float:
        X, batch_size, plateaus = self.data.X, self.options.batch_size, self.plateaus
        self.stream.set_rate(self.rate * plateaus.slowdown, self.cap)
        # Decay keeps step with the rate, or it would win as the rate falls.
        self.stream.set_decay(self.decay * self.rate * plateaus.slowdown / self.full_rate)
        self.engine.take_loss()
        # A snapshot passes over all weights, which should cost less than the sparse rows between two.
        snapshots = max(1, min(SNAPSHOTS, X.n_rows * X.row_entries // (4 * X.n_columns)))
        size = math.ceil(X.n_rows / snapshots / batch_size) * batch_size
        for taken, stretch in enumerate(spans(X.n_rows, size)):
            self.learn(order, stretch)
            # The first few stretches of all are still on their way from the start, and are left out of the average.
            self.stream.catch_up(1 / (taken + 1 if math.isfinite(plateaus.best) else max(1, taken - 2)))
        loss = self.engine.take_loss()
        score = float(_passes.losses(self.engine, self.data) @ self.shares)
        if score < plateaus.best:
            self.keep_best = self.engine.checkpoint()
        plateaus.follow(score)
        return loss

    def has_converged(self, loss: float) -> bool:
        return self.plateaus.settled

    def end(self) -> None:
        """Leave the best weights, and a stream that goes on from them."""
        stream = self.stream
        # What a callback has made of the weights is not to be undone.
        edited = self.engine.assigned or stream.n_seen != self.n_learned
        if self.plateaus.settled and self.plateaus.best < self.plateaus.previous and not edited:
            self._return_to_best()
        stream.resume()
        stream.set_decay(self.decay)
        self.engine.count_as_weighted(self.mean_weight)
        super().end()

    def diagnose(self) -> str | None:
        return _diagnosis.at_automatic_rate(self.engine, self.data, self.activation)
