"""The state behind a single layer at the automatic rate."""

from typing import TYPE_CHECKING, Any

import numpy as np

from deltarule import _checks
from deltarule._checks import saved_array
from deltarule._engines import YOUTH, AutomaticEngine, Layers
from deltarule._types import Array, DType

if TYPE_CHECKING:
    from deltarule._native import _core


class StreamEngine(AutomaticEngine):
    learner: "_core.Stream"
    assigned = False  # whether weights have been set since this was last cleared

    def __init__(self, learner: "_core.Stream", dtype: DType) -> None:
        super().__init__(learner, dtype, {"layer": learner.parameters, "average": learner.average})
        self.learning_layers = [learner.parameters]
        self._loss = learner.parameters.loss[: learner.n_outputs]  # since the last review

    def is_young(self) -> bool:
        return bool(self.learner.schedule["age"] < YOUTH)

    def parameters(self) -> Layers:
        return [self._read(self.learner.publish())]

    def assign(self, parameters: Layers) -> None:
        stream, (layer,) = self.learner, parameters
        centre = stream.scaler.running[0, : stream.n_inputs].copy()
        if stream.scaler.survey["n_rows"]:
            stream.uncentre()
        self.assign_stored([layer, layer])  # the fast weights, and their average
        self._anchor_at(layer[0])
        self.assigned = True
        if stream.steered:  # no review will come to centre the inputs again
            stream.move_centre(centre)

    def _anchor_at(self, weights: Array) -> None:
        self.learner.anchor = self.learner.parameters.blank()
        self.learner.anchor.pack(weights)

    def _arrays(self) -> tuple[list[Array], list[Array]]:
        by_input, others = super()._arrays()
        return [*by_input, self.learner.scaler.running, self.learner.scaler.moments], [*others, self._loss]

    def _scalars(self) -> dict[str, Any]:
        own = {"schedule": self.learner.schedule, "survey": self.learner.scaler.survey}
        return super()._scalars() | own

    def _set_scalars(self, scalars: dict[str, Any]) -> None:
        super()._set_scalars(scalars)
        for name, value in (scalars["schedule"] | scalars["survey"]).items():
            _checks.number(name, float(value), at_least=0, below=2.0**62 if name != "rate" else np.inf)
        self.learner.schedule, self.learner.scaler.survey = scalars["schedule"], scalars["survey"]
        self.learner.scaler.list_centred()

    def _own_arrays(self) -> dict[str, Array]:
        scaler = self.learner.scaler
        return {"running": scaler.running[:, : self.learner.n_inputs], "moments": scaler.moments, "loss": self._loss}

    def export(self) -> tuple[dict[str, Any], dict[str, Array]]:
        scalars, arrays = super().export()
        if self.learner.anchor and self.learner.anchored:
            arrays["anchor"] = self.learner.anchor.unpack()[0]
        return scalars, arrays

    def restore(self, scalars: dict[str, Any], arrays: dict[str, Array]) -> None:
        if "anchor" in arrays:
            self._anchor_at(saved_array(arrays, "anchor", self.learner.parameters.shape, self.dtype))
        super().restore(scalars, arrays)
