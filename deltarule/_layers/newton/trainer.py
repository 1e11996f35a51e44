"""`fit` for a single layer at the automatic rate: it minimises the loss plus an L2 penalty."""

import numpy as np

from deltarule import _activation
from deltarule._errors import LearningFailedError
from deltarule._layers.dataset import Dataset
from deltarule._layers.engines import Layers, are_equal
from deltarule._layers.newton import strength
from deltarule._layers.newton.descent import Descent
from deltarule._layers.newton.objective import Objective
from deltarule._layers.newton.survey import Survey
from deltarule._layers.settings import LayerSettings
from deltarule._layers.stream.engine import StreamEngine
from deltarule._layers.stream.penalty import Penalty
from deltarule._layers.training import diagnosis
from deltarule._layers.training.epochs import FitOptions, Order, Trainer
from deltarule._types import Array

ROUNDING = 1e-9  # of the objective and of a constant answer's loss: a search that stalls this close has arrived


class AutoTrainer(Trainer):
    engine: StreamEngine
    shuffles = stalled = False
    descent: Descent | None = None
    means: Array | None = None  # of the inputs, if those may have gaps
    published: Layers | None = None  # the weights as a callback has been given them

    def __init__(self, engine: StreamEngine, data: Dataset, options: FitOptions, layer: LayerSettings) -> None:
        super().__init__(engine, data, options, layer.activation)
        self.layer, self.traits = layer, _activation.traits(layer.activation)

    @np.errstate(all="ignore")
    def begin(self) -> None:
        if self.engine.learner.takes_gaps:
            self.data.require_finite(self.engine.dtype)
            self.data, self.means = self.data.without_gaps(self.engine.needs_all_targets)
        data, layer, engine = self.data, self.layer, self.engine
        self.normalise_sample_weight()
        mean, spread = data.target_moments()
        if not np.isfinite(spread).all():
            raise LearningFailedError(data.T.longest_row()[0], 0)
        survey = Survey(data.X, data.sample_weight, layer.bias)
        objective = Objective(survey, data, layer.activation, layer.rule, engine.likelihood, engine.learner.threads)
        parameters = np.zeros((len(mean), survey.X.n_columns + 1))
        parameters[:, -1] = layer.bias * _activation.net_input_for(layer.activation, mean)
        base = 0.0 if layer.l2 == "auto" else layer.l2 / self.typical_weight
        descent = Descent(objective, parameters, base, self._class_dispersion())
        if not np.isfinite(descent.at.loss).all():
            raise LearningFailedError(0, 0)
        if engine.start is not None and not objective.is_convex:  # otherwise the start makes no difference
            descent.move_to(objective.as_parameters(*engine.parameters()[0]))
        if layer.l2 == "auto":
            strength.choose(descent)
        if layer.decay:  # as much as it would hold the weights back if each update corrected its sample in full
            lengths = (survey.moments.squares / survey.scales).sum() + survey.moments.weight
            descent.set_strengths(descent.strengths + layer.decay * lengths * engine.steepest)
        self.descent = descent

    def _class_dispersion(self) -> float:
        """The signal's variance per unit of curvature if the targets are classes, and otherwise 0."""
        T, weights = self.data.gapped or self.data.T, self.data.sample_weight
        chunks = (T.dense(rows)[slice(None) if weights is None else weights[rows] > 0] for rows in T.chunks(dense=True))
        are_codes = ((np.isin(t, (-1, 0, 1)) | np.isnan(t)).all() for t in chunks)
        if not (self.traits.bounded and all(are_codes)):
            return 0.0
        return self.traits.steepest if self.layer.rule == "delta" else 1.0

    def _publish(self, descent: Descent) -> None:
        used, bias = descent.objective.in_raw_inputs(descent.parameters)
        weights = np.zeros(self.engine.learner.output.shape, self.engine.dtype)
        weights[:, descent.survey.used] = used
        self.engine.assign([(weights, bias)])

    def _edits(self) -> Layers | None:
        """The weights, if a callback has changed them."""
        if self.published is None:
            return None
        present = self.engine.parameters()
        return None if are_equal(present, self.published) else present

    @np.errstate(all="ignore")
    def run_epoch(self, order: Order) -> float:
        assert self.descent is not None
        if edited := self._edits():
            self.descent.move_to(self.descent.objective.as_parameters(*edited[0]))
        self.published = None
        self.descent.step()
        self.engine.learner.n_seen += self.data.X.n_rows
        if self.options.is_watched:
            self._publish(self.descent)
            self.published = self.engine.parameters()
        return self.descent.total() * self.typical_weight

    @np.errstate(all="ignore")
    def has_converged(self, loss: float) -> bool:
        assert self.descent is not None
        return bool(self.descent.is_within(self.options.tol).all())

    def _penalty(self, descent: Descent) -> Penalty:
        survey, unit, varied = descent.survey, self.typical_weight, np.flatnonzero(descent.survey.varies)
        strengths = descent.strengths * np.full(len(descent.parameters), unit)
        columns = varied if survey.columns is None else survey.columns[varied]
        return Penalty(np.array(descent.base * unit), strengths, survey.scales[varied], columns)

    def _noise(self, descent: Descent) -> tuple[Array, Array]:
        """Each output's, and the number of rows that the weights leave free to measure it."""
        survey, at = descent.survey, descent.at
        free = survey.n_free - strength.leverages(descent, at.curvature[None] / survey.n_rows)[1]
        squares = at.energy / (at.curvature if self.layer.rule == "delta" else survey.moments.weight)
        return np.nan_to_num(squares * survey.n_rows / np.maximum(free, 1)), free

    def _has_stalled(self, descent: Descent) -> bool:
        allowed = max(self.options.tol, ROUNDING) * np.abs(descent.value) + ROUNDING * descent.first_loss
        errs = descent.memory.pooled(descent.at.energy) > ROUNDING**2 * descent.survey.moments.weight
        return bool((errs & descent.is_within(self.options.tol) & (descent.shortfall(certain=False) > allowed)).any())

    @np.errstate(all="ignore")
    def end(self) -> None:
        """Leave the weights, and a stream that goes on from them."""
        if (descent := self.descent) is None:
            return
        descent.aim()
        self.stalled, self.engine.penalty = self._has_stalled(descent), self._penalty(descent)
        noise, free = self._noise(descent)
        sample, n_rows = self.data.take(descent.survey.probe(int(self.engine.constants.window))), descent.survey.n_rows
        descent.memory.clear()
        if self.published is None:
            self._publish(descent)
        self.descent = descent = None  # its memory is the stream's now
        self.engine.resume(sample, n_rows, noise, free, self.means)
        self.engine.count_as_weighted(self.mean_weight)

    def diagnose_curve(self) -> None:
        """The objective never rises."""

    @np.errstate(all="ignore")
    def diagnose(self) -> str | None:
        if self.stalled:
            return "the loss would fall no further, though its gradient is not zero; check the activation's derivative"
        return diagnosis.at_automatic_rate(self.engine, self.data, self.activation)
