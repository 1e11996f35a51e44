"""Undoes correlation between inputs, which would otherwise slow learning along some directions to a crawl."""

from typing import NamedTuple

import numpy as np

from deltarule import _activation
from deltarule._dataset import Dataset
from deltarule._epochs import FitOptions
from deltarule._errors import LearningFailedError
from deltarule._native import core_for
from deltarule._native._shuffle import Permutation
from deltarule._spectrum import largest_eigenvalue
from deltarule._stream import StreamEngine
from deltarule._tables import CHUNK_VALUES, Rows, spans
from deltarule._types import Array

MAX_INPUTS = 1024  # whitening costs n_inputs² per sample
TIME_CONSTANTS = 20  # that an epoch should give the slowest direction; a rate that gives more only adds noise
PROBE_ROWS_PER_INPUT = 10


class Geometry(NamedTuple):
    """The inputs as the rule will see them, bias included."""

    mean_norm: float  # the mean of ‖z‖²
    top: float  # the largest eigenvalue of the mean of z zᵀ
    bottom: float  # the smallest, if it is known to be large enough for a few epochs to converge; else 0


def _moments(data: Dataset, chunks: list[Rows], origin: Array, scale: Array, centres: bool) -> tuple[Array, Array]:
    """The weighted mean and covariance of z = (x − origin)·scale."""
    weight, first, second = 0.0, np.zeros(len(origin)), np.zeros((len(origin), len(origin)))
    for rows in chunks:
        z = data.X.dense(rows) - origin
        z *= scale
        roots = np.ones(len(z)) if data.sample_weight is None else np.sqrt(data.sample_weight[rows])
        if data.sample_weight is not None:
            z *= roots[:, None]
        weight += float(roots @ roots)
        first += roots @ z
        second += z.T @ z
    mean = first / (weight or 1) * centres
    return mean, second / (weight or 1) - np.outer(mean, mean)


def _top_eigenvalue(data: Dataset, origin: Array, scale: Array) -> float:
    def apply(vector: Array) -> Array:
        result = np.zeros(len(vector))
        for rows in data.X.chunks():
            chunk = data.X.matrix(rows)
            projections = chunk @ (scale * vector) - origin @ (scale * vector)
            if data.sample_weight is not None:
                projections *= data.sample_weight[rows] / data.sample_weight.mean()
            result += scale * (chunk.T @ projections - origin * projections.sum())
        return result / data.X.n_rows

    return largest_eigenvalue(apply, len(origin), tolerance=0.01)


def precondition(engine: StreamEngine, data: Dataset, ridge: float, options: FitOptions) -> Geometry:
    """Give the surveyed stream a whitener if its inputs need and can afford one.

    A `ridge` on the correlations keeps the faintest directions from being amplified in full.
    """
    stream, X = engine.learner, data.X
    scaler, n_inputs = stream.scaler, X.n_columns
    origin, precision = scaler.running[:2, :n_inputs].astype(np.float64)
    varies = precision < np.finfo(engine.dtype).max
    scale = np.sqrt(precision * varies)
    mean_norm = max(scaler.survey["mean_norm"] + scaler.centres, 1)
    with np.errstate(all="ignore"):
        if X.sparse or n_inputs > MAX_INPUTS:
            X.require_finite(engine.dtype)
            top = _top_eigenvalue(data, origin, scale) if options.batch_size > 1 else 0
            return Geometry(mean_norm, max(1.1 * top, 1), 0)
        size = max(CHUNK_VALUES // n_inputs, 512)
        n_probed = PROBE_ROWS_PER_INPUT * n_inputs + 512
        if X.n_rows > 4 * n_probed and varies.all():
            order = Permutation(X.n_rows, 0)
            probe = _moments(data, [order[span] for span in spans(n_probed, size)], origin, scale, scaler.centres)[1]
            values = np.linalg.eigvalsh(np.nan_to_num(probe))
            if values[0] * X.n_rows > TIME_CONSTANTS * mean_norm * options.batch_size:
                return Geometry(mean_norm, max(values[-1], 1), values[0])
        return _whiten(engine, data, origin, np.where(varies, scale, 1), ridge, size)


def _whiten(engine: StreamEngine, data: Dataset, origin: Array, scale: Array, ridge: float, size: int) -> Geometry:
    stream, dtype, n_inputs = engine.learner, engine.dtype, len(origin)
    mean, covariance = _moments(data, list(spans(data.X.n_rows, size)), origin, scale, stream.scaler.centres)
    if not np.isfinite(covariance).all():
        raise LearningFailedError(data.X.longest_row()[0], 0)
    centre = origin + mean / scale
    spread = np.sqrt(np.maximum(np.diag(covariance), 0))
    # An input that varies only in its last bits, or too faintly for its variance to be inverted, is a constant.
    epsilon, faintest = float(np.finfo(dtype).eps), float(np.finfo(dtype).max) ** -0.4
    varies = spread > (4 * epsilon * np.abs(centre) + faintest) * scale + 1e-7 * np.abs(mean)
    unit = np.where(varies, 1 / spread, 0)
    values, vectors = np.linalg.eigh(covariance * np.outer(unit, unit))
    # Directions that hold only rounding error, of the arithmetic or of the inputs themselves, are left out.
    noise = 2e-15 * values[-1] + np.square(2 * epsilon * np.abs(centre) * scale * unit) @ np.square(vectors)
    kept = values > noise
    values, vectors = values[kept], vectors[:, kept] * (scale * unit)[:, None]

    floored = values + ridge + epsilon * values.max(initial=0)  # the whitener's own rounding must stay the smaller
    whitener = core_for(dtype).Layer(n_inputs, n_inputs, _activation.for_core("linear", dtype), n_inputs > 1)
    whitener.parameters.pack((vectors / floored) @ vectors.T)
    stream.whitener = whitener
    stream.move_centre(centre)
    engine.cost += n_inputs * n_inputs
    speeds = values / floored
    slowest = float(speeds.min(initial=1))
    return Geometry(
        max(float(speeds.sum()) + stream.scaler.centres, 1), 1, slowest if slowest > 0.5 and not ridge else 0
    )
