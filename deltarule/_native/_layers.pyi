"""The interface of src/bindings/layers. Each `_layers_<dtype>` module is a `Core`."""

from collections.abc import Callable
from typing import Any, Protocol, final, type_check_only

from deltarule._native._labels import Reader
from deltarule._types import Array, DType

@final
class Activation:
    def __init__(self, name: str, g: Any = None, derivative: Any = None, keeper: object = None) -> None: ...
    def __call__(self, h: Array, width: int) -> tuple[Array, Array]: ...

@final
class Samples:
    def __init__(
        self,
        x: Array | tuple[Array, Array, Array],
        order: Array | None = None,
        t: Array | None = None,
        t_order: Array | None = None,
        gains: Array | None = None,
    ) -> None: ...

@final
class Layer:
    values: Array
    bias: Array
    peak: Array
    loss: Array
    shape: tuple[int, int]
    tiled: bool
    scale: float
    start: float
    def blank(self) -> Layer: ...
    def unpack(self) -> tuple[Array, Array]: ...
    def pack(self, weights: Array) -> None: ...
    def take_loss(self) -> float: ...

class Learner:
    n_inputs: int
    n_outputs: int
    n_weights: int
    n_seen: int
    threads: int
    fitting: bool
    flat: bool
    has_fractions: bool
    reads_columns: bool
    takes_gaps: bool
    weighs_relatively: bool
    n_weighted: int
    n_weightless: int
    total_weight: float
    n_calls: int
    reader: Reader | None
    output: Layer
    rate_function: Callable[[int], float] | None
    def set_rule(self, name: str, bias: bool, normalize: bool, curvature: float) -> None: ...
    def set_range(self, low: float, high: float) -> None: ...
    def set_decay(self, decay: float) -> None: ...
    def set_rate(self, rate: float) -> None: ...
    def set_batches(self, size: int, momentum: float) -> None: ...
    def learn(self, samples: Samples, out: Array | None, in_batches: bool, ends_batch: bool) -> int: ...
    def resize(self, n_inputs: int) -> int: ...
    def factors(self, weights: Array) -> Array: ...
    def step(self, x: object, t: object, sample_weight: object) -> float | Array | None: ...
    def predict(self, samples: Samples, out: Array, net: bool) -> bool: ...
    def loss(self, samples: Samples, totals: Array | None = None) -> float: ...
    def add_gradient(self, samples: Samples, totals: list[Layer]) -> bool: ...
    def add_products(self, samples: Samples, deltas: Array, total: Layer) -> None: ...
    def short_samples(self, x: object, t: object) -> Samples | None: ...
    def samples_to_learn(self, x: object, t: object) -> tuple[Samples, Array, bool] | None: ...
    def predict_quickly(self, x: object, net: bool) -> float | Array | None: ...
    def columns_touched(self, columns: Array, n_samples: int) -> Array | None: ...

@final
class SingleLayer(Learner):
    def __init__(self, n_inputs: int, n_outputs: int, activation: Activation, tiled: bool) -> None: ...

@final
class Gain:
    inputs: Array
    outputs: Array
    matrices: Array
    varied: Array
    seats: Array | None
    sightings: Array | None
    scores: Layer
    tally: dict[str, Any]
    n_steady: int
    def __init__(self, layer: Layer, seats: Array | None, whole_inputs: int) -> None: ...
    def is_whole(self) -> bool: ...

@final
class Stream(Learner):
    gain: Gain | None
    level: Array
    n_doubted: int
    opening: bool
    is_learning: bool
    level_is_current: bool
    has_bias: bool
    decays: bool
    steepest: float
    def __init__(self, n_inputs: int, n_outputs: int, activation: Activation, tiled: bool) -> None: ...
    def configure(
        self, constants: dict[str, Any], memory: float, l2: float, steepest: float, bounded: bool, takes_gaps: bool
    ) -> None: ...
    def memory(self, n_inputs: int) -> float: ...
    def set_share(self, share: float) -> None: ...
    def begin(self, gain: Gain, scales: Array) -> None: ...
    def centre_bias(self) -> None: ...
    def publish(self) -> None: ...
    def rescale_sightings(self) -> None: ...

@final
class Standardiser:
    moments: Array
    fixed: Array
    map: Array
    n_rows: int
    frozen: bool
    def __init__(self, size: int, centres: bool) -> None: ...
    def survey(self, rows: Array) -> None: ...

@final
class Network(Learner):
    layers: tuple[Layer, ...]
    inputs: Standardiser | None
    targets: Standardiser | None
    n_learned: int
    def set_share(self, share: float) -> None: ...
    def __init__(
        self,
        sizes: list[int],
        inner: Activation,
        output: Activation,
        tiled: bool,
        scales_inputs: bool,
    ) -> None: ...

@final
class Committee(Learner):
    inputs: Standardiser
    margin: float
    narrowing: float
    def __init__(
        self, n_inputs: int, n_perceptrons: int, epsilon: float, resolution: float, classifies: bool
    ) -> None: ...

@type_check_only
class Core(Protocol):
    dtype: DType
    BLOCK_MULTIPLE: int
    SPARSE_COST: int
    EXP_CEILING: float
    INPUT_ROWS: tuple[str, ...]
    OUTPUT_ROWS: tuple[str, ...]
    Activation: type[Activation]
    Samples: type[Samples]
    SingleLayer: type[SingleLayer]
    Gain: type[Gain]
    Stream: type[Stream]
    Network: type[Network]
    Committee: type[Committee]
    def prefers_tiles(self, n_inputs: int, n_outputs: int, sparse: bool) -> bool: ...
    def outputs_for_blocks(self, n_inputs: int) -> int: ...
    def lanes(self) -> int: ...
    def are_finite(self, arrays: list[Array]) -> bool: ...
