"""The interface of src/bindings/gated. Each `_gated_<dtype>` module is a `Core`."""

from collections.abc import Callable
from typing import Protocol, final, type_check_only

from deltarule._types import Array

@final
class Runner:
    def __init__(self, *arguments: object) -> None: ...
    def run(
        self,
        arrays: tuple[Array | None, ...],
        gradients: tuple[Array | None, ...] | None,
        starts: Array | None,
        scale: float,
        normalises: bool,
        count_threads: Callable[[], int],
    ) -> bool: ...

@type_check_only
class Core(Protocol):
    LARGEST_GATE: int
    Runner: type[Runner]
