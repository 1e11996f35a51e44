"""The Rescorla–Wagner model of associative learning."""

import copy
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from typing import Any, Literal, Self

import numpy as np

from deltarule import _checks
from deltarule._data.frames import is_frame
from deltarule._errors import require
from deltarule._events import passes, wanted
from deltarule._events.associations import Associations, PerLabel, Rates
from deltarule._events.chunks import Chunk, Events, Labels, encoded, is_table
from deltarule._events.epochs import asking_about_order, learn_epochs
from deltarule._events.files import EventFile
from deltarule._events.labelled import Labelled, as_labelled, distinct_labels, select
from deltarule._events.passes import Recording
from deltarule._model.base import Model, Setting
from deltarule._model.state import Fields, State, load
from deltarule._native._labels import Encoder, UnknownLabelError, Vocabulary
from deltarule._types import Array, ArrayLike, DTypeLike

MAX_RATE = 1e9  # for α and β, whose product must not overflow
FEW_SETS = 8  # of cues, which are quicker to predict one by one


def _per_label(name: str, setting: Any, **bounds: float) -> PerLabel:
    if not hasattr(setting, "items"):
        return _checks.number(name, setting, **bounds)
    labels = distinct_labels(f"the keys of {name}", setting.keys())
    return {label: _checks.number(f"{name}[{label!r}]", setting[label], **bounds) for label in labels}


class RescorlaWagner(Model):
    """Learns associations from cues to outcomes, one event at a time.

    With v the summed weights of the cues present, each of them gains α β₁ (λ − v) towards an outcome that is
    present, and α β₂ (0 − v) towards one that is absent.

    Events are an iterable of ``(cues, outcomes)`` pairs, in which a bare string is one label; or `read_events`;
    or a DataFrame with the columns of such a file. A dict gives each cue an intensity, which multiplies its weight in
    v and its gain, or each outcome a size, which multiplies λ.

    Parameters
    ----------
    alpha : float or dict
        The salience of all cues, or of each.
    betas : (float, float)
        The rates for an outcome that is present, and for one that is absent.
    lambda_ : float or dict
        The most associative strength that all outcomes support, or that each does.
    duplicates : "once" or "count"
        Whether a cue that an event repeats counts once or each time.
    background : str, optional
        A cue that is present in every event and every prediction.
    only_outcomes : list of str, optional
        Learn only these, which come out exactly as among all the others.
    weights : optional
        Initial weights with their labels: a DataFrame of outcomes × cues, pyndl's weights,
        ``{outcome: {cue: weight}}``, or ``(array, cues, outcomes)``.
    dtype : float32 or float64, optional
        By default float64, unless `weights` are float32.
    threads : int, optional
        The most threads that share the outcomes. By default the process's CPUs, within ``OMP_NUM_THREADS``.

    Examples
    --------
    Blocking: once the light predicts food, the tone learns little.

    >>> model = RescorlaWagner(alpha=0.5, betas=(0.4, 0.4))
    >>> _ = model.fit(10 * [("light", "food")] + 10 * [(["light", "tone"], "food")])
    >>> model.cues, model.weights.round(3)
    (('light', 'tone'), array([[0.946, 0.053]]))
    """

    alpha = Setting()
    betas = Setting()
    lambda_ = Setting()
    duplicates = Setting()
    background = Setting()
    only_outcomes = Setting()
    dtype = Setting()
    threads = Setting()

    def __init__(
        self,
        alpha: float | Mapping[str, float] = 0.1,
        betas: tuple[float, float] = (0.1, 0.1),
        lambda_: float | Mapping[str, float] = 1.0,
        *,
        duplicates: Literal["once", "count"] = "once",
        background: str | None = None,
        only_outcomes: Iterable[str] | None = None,
        weights: Any = None,
        dtype: DTypeLike | None = None,
        threads: int | None = None,
    ) -> None:
        super().__init__()
        if np.shape(betas) != (2,):
            raise TypeError(f"betas must be a pair, for outcomes present and absent, not {betas!r}")
        present, absent = (_checks.number("betas", beta, at_least=0, below=MAX_RATE) for beta in betas)
        self._rates = Rates(
            _per_label("alpha", alpha, at_least=0, below=MAX_RATE), (present, absent), _per_label("lambda_", lambda_)
        )
        self._duplicates = _checks.choice("duplicates", duplicates, ("once", "count"))
        if not isinstance(background, str | None):
            raise TypeError(f"background must be the name of a cue, not {background!r}")
        self._background = None if background is None else str.__str__(background)
        self._only = None if only_outcomes is None else distinct_labels("only_outcomes", only_outcomes)
        self._dtype = _checks.optional_dtype(dtype)
        self._threads = _checks.optional_count("threads", threads)
        self._initial = as_labelled({} if weights is None else weights, self._dtype)
        if self._only is not None:
            self._initial = select(self._initial, self._only)
        self._learned = self._associations(self._initial)
        self._learning = False

    def _associations(self, start: Labelled) -> Associations:
        learned = Associations(self._rates, self._initial.values.dtype, self._threads, start.cues, start.outcomes)
        learned.assign(start.values)
        return learned

    # ---- State.

    @property
    def cues(self) -> tuple[str, ...]:
        """The labels of the weights' columns, in order of first appearance."""
        with self._lock:
            return tuple(self._learned.cues.labels[: self._learned.matrix.n_cues])

    @property
    def outcomes(self) -> tuple[str, ...]:
        """The labels of the weights' rows, in order of first appearance, or that of `only_outcomes`."""
        with self._lock:
            return tuple(self._learned.outcomes.labels[: self._learned.matrix.n_outcomes])

    @property
    def n_seen(self) -> int:
        """The number of events learned from."""
        with self._lock:
            return self._learned.matrix.n_seen

    @property
    def weights(self) -> Array:
        """A read-only (n_outcomes, n_cues) array, which later learning leaves as it is. It can be assigned to."""
        with self._lock:
            return _checks.read_only(self._learned.weights())

    @weights.setter
    def weights(self, values: ArrayLike) -> None:
        with self._lock:
            if is_frame(values) or hasattr(type(values), "coords"):
                values, *labels = as_labelled(values, None)
                if labels != [list(self.cues), list(self.outcomes)]:
                    raise ValueError(
                        "the labels of weights are not the model's, in its order; make a new model from them"
                    )
            weights = _checks.finite_array("weights", values, self._learned.dtype)
            _checks.same_shape("weights", weights, self.weights)
            self._learned.assign(weights)

    def to_pandas(self) -> Any:
        """A copy of the weights as a DataFrame, with a row per outcome and a column per cue."""
        pandas = require("pandas", "pandas")
        with self._lock:
            cues, outcomes = self._weight_labels()
            index, columns = pandas.Index(outcomes, name="outcome"), pandas.Index(cues, name="cue")
            return pandas.DataFrame(self.weights.copy("K"), index, columns, copy=False)

    # ---- Learning.

    def _cue_encoder(self, cues: Vocabulary, unknown: str) -> Encoder:
        return Encoder(cues, unknown, self._duplicates == "once", self._background)

    def _outcome_encoder(self, outcomes: Vocabulary, unknown: str) -> Encoder:
        return Encoder(outcomes, unknown if self._only is None else "ignore", True)

    def _chunks(
        self, events: Events, cues: Vocabulary, outcomes: Vocabulary, fractions: bool = False
    ) -> Iterator[Chunk]:
        encoders = self._cue_encoder(cues, "add"), self._outcome_encoder(outcomes, "add")
        return encoded(events, *encoders, repeats=self._duplicates == "count", fractions=fractions)

    @contextmanager
    def _reading(self, learned: Associations) -> Iterator[None]:
        if self._learning:  # a second call would drop or renumber labels that the first has read
            raise RuntimeError("the model is already learning; its events cannot start another learning call")
        try:
            self._learning = True
            yield
        finally:
            self._learning = False
            learned.forget_new_labels()

    def _design(
        self, learned: Associations, events: Events, pairs: list[tuple[str, str]], fractions: bool = False
    ) -> Iterator[Chunk]:
        """The chunks of a whole design, of which each label that the model was asked about must be part."""
        chunks = self._chunks(events, learned.cues, learned.outcomes, fractions)
        return wanted.checked(chunks, learned, self._only or [], pairs) if self._only or pairs else chunks

    def _learn(self, events: Events, recording: Recording) -> None:
        with self._reading(learned := self._learned):
            if recording.pairs:
                chunks = self._design(learned, events, recording.pairs)
            else:
                chunks = self._chunks(events, learned.cues, learned.outcomes)
            passes.learn(learned, events, chunks, recording)

    def fit(
        self,
        events: Events,
        *,
        epochs: int = 1,
        shuffle: bool | None = None,
        seed: int | None = 0,
        progress: bool = False,
    ) -> Self:
        """Start again from the initial weights, and learn from each event `epochs` times.

        Parameters
        ----------
        events : pairs, DataFrame or `read_events`
        epochs : int
        shuffle : bool, optional
            Whether each epoch takes the events in a new order, with a row's repetitions spread among the others. By
            default they keep their order; but for a table of frequencies with over 100 rows, you must say.
        seed : int or None
            Fixes those orders; None draws them afresh.
        progress : bool
            Show a progress bar (needs tqdm).
        """
        epochs, shuffles = _checks.count("epochs", epochs), shuffle is not None and _checks.flag("shuffle", shuffle)
        seed = _checks.seed(seed)
        bar = require("tqdm.auto", "progress").tqdm(unit="event") if _checks.flag("progress", progress) else None
        with self._lock, nullcontext() if bar is None else bar:
            learned = self._associations(self._initial)
            recording = Recording(progress=None if bar is None else bar.update)
            try:
                with self._reading(learned):
                    chunks = self._design(learned, events, [])
                    chunks = asking_about_order(chunks) if shuffle is None else chunks
                    if not shuffles and (epochs == 1 or isinstance(events, EventFile)):
                        for _ in range(epochs):
                            passes.learn(learned, events, chunks, recording)
                            chunks = self._chunks(events, learned.cues, learned.outcomes)
                    elif parts := list(chunks):
                        table = Chunk.joined(parts)
                        parts.clear()
                        if bar is not None:
                            bar.reset(epochs * table.n_events)
                        learn_epochs(learned, table, epochs, seed if shuffles else None, recording)
            except (KeyboardInterrupt, MemoryError):
                if learned.matrix.n_seen:
                    self._learned = learned
                raise
            if not learned.matrix.n_seen:
                raise ValueError("there are no events to fit")
            self._learned = learned
        return self

    def partial_fit(self, events: Events) -> Self:
        """Learn from each event in order, from the present weights. New labels start at zero."""
        with self._lock:
            self._learn(events, Recording())
        return self

    def adapt(self, events: Events) -> Array:
        """Learn as `partial_fit` does, and return each event's activations from before its update."""
        pieces: list[Array] = []
        with self._lock:
            self._learn(events, Recording(activations=pieces))
            return passes.joined(pieces, len(self._learned.outcomes), self._learned.dtype)

    def step(self, cues: Labels, outcomes: Labels = None) -> Array:
        """Learn from one event, and return each outcome's activation from before the update.

        Examples
        --------
        >>> model = RescorlaWagner(alpha=1, betas=(0.5, 0.5))
        >>> model.step("light", "food"), model.step("light", "food")
        (array([0.]), array([0.5]))
        """
        with self._lock:
            learned = self._learned
            present = self._outcome_encoder(learned.outcomes, "error").known_row(outcomes)
            row = None if self._learning else self._cue_encoder(learned.cues, "error").known_row(cues)
            if row is not None and present is not None and learned.is_stable(len(row), self._duplicates == "count"):
                learned.unshare()
                return learned.matrix.step(row, present)
            return np.asarray(self.adapt([(cues, outcomes)])[0])

    def trace(self, events: Events, pairs: Iterable[tuple[str, str]]) -> Array:
        """Learn as `partial_fit` does, and return the weights of (cue, outcome) pairs after each event.

        The result is (n_events, n_pairs). A weight is zero until both its labels have appeared. A label that is
        neither in the events, nor known to the model, is an error.

        Examples
        --------
        >>> RescorlaWagner(alpha=1, betas=(0.5, 0.5)).trace(3 * [("light", "food")], [("light", "food")]).ravel()
        array([0.5  , 0.75 , 0.875])
        """
        checked = [tuple(pair) if isinstance(pair, tuple | list) else () for pair in pairs]
        if not checked or any(len(pair) != 2 or not all(isinstance(label, str) for label in pair) for pair in checked):
            raise TypeError('pairs must be a list of (cue, outcome), such as [("light", "food")]')
        pieces: list[Array] = []
        with self._lock:
            recording = Recording(pairs=[(pair[0], pair[1]) for pair in checked], traces=pieces)
            self._learn(events, recording)
            return passes.joined(pieces, len(checked), self._learned.dtype)

    # ---- Answers.

    def predict(self, cue_sets: str | Iterable[Labels], *, unknown: Literal["error", "ignore"] = "error") -> Array:
        """Each outcome's activation, the summed weights of the cues: (n_sets, n_outcomes).

        Parameters
        ----------
        cue_sets : iterable, DataFrame, a column of one, or `read_events`
            One item per prediction: a collection of cues, or a string for one cue, which a table splits at ``_``.
            A dict gives their intensities. A single string, ``set`` or dict is one prediction, and gives (n_outcomes,).
        unknown : "error" or "ignore"
            What to do with a cue that the model has never met. Ignoring it gives it a weight of zero.

        Examples
        --------
        >>> RescorlaWagner(weights={"food": {"light": 0.5, "tone": 0.25}}).predict([["light", "tone"], "tone"])
        array([[0.75],
               [0.25]])
        """
        missing = _checks.choice("unknown", unknown, ("error", "ignore"))
        single = isinstance(cue_sets, str | Mapping) or (
            isinstance(cue_sets, (set, frozenset)) and all(isinstance(cue, str) for cue in cue_sets)
        )
        sets: Any = [cue_sets] if single else cue_sets
        with self._lock:
            learned = self._learned
            if type(sets) is list and 0 < len(sets) <= FEW_SETS and not self._learning:
                rows: list[Any] = [self._cue_encoder(learned.cues, missing).known_row(cues) for cues in sets]
                if None not in rows:
                    return learned.matrix.step(rows[0]) if single else np.array(list(map(learned.matrix.step, rows)))
            activations = self._predict_chunks(sets, missing)
        return activations[0] if single else activations

    def _predict_chunks(self, sets: Any, unknown: str) -> Array:
        learned, pieces = self._learned, []
        events = sets if is_table(sets, cues_only=True) else ((cues, None) for cues in sets)
        background = self._background if self._background in learned.cues else None
        cues = Encoder(learned.cues, unknown, self._duplicates == "once", background)
        try:
            for chunk in encoded(events, cues, Encoder(Vocabulary(), "ignore", False), cues_only=True, fractions=True):
                if chunk.cues.numbers[:-1].max(initial=-1) >= learned.matrix.n_cues:
                    raise RuntimeError("predict cannot use cues that a learning call is still reading")
                pieces.append(passes.predict(learned, chunk))
        except UnknownLabelError as error:
            raise ValueError(
                f'the model has never met the cue {error}; pass unknown="ignore" to count it as zero'
            ) from None
        return passes.joined(pieces, learned.matrix.n_outcomes, learned.dtype)

    def equilibrium(self, events: Events) -> Self:
        """A copy of the model at the weights that endless small steps on these events would reach from here.

        Examples
        --------
        Overshadowing: the more salient cue takes the greater share.

        >>> RescorlaWagner({"A": 0.5, "B": 0.1}).equilibrium([(["A", "B"], "food")]).weights.round(4)
        array([[0.8333, 0.1667]])
        """
        from deltarule._events.equilibrium import settle

        settled = copy.copy(self)
        settle(settled._learned, settled._design(settled._learned, events, [], fractions=True))
        return settled

    # ---- Saving.

    def _sizes(self) -> dict[str, int]:
        return {"cue": self._learned.matrix.n_cues, "outcome": self._learned.matrix.n_outcomes}

    def _n_bytes(self) -> int:
        return self._learned.n_bytes

    def _weight_labels(self) -> tuple[list[str] | None, list[str] | None]:
        return list(self.cues), list(self.outcomes)

    def _settings(self) -> dict[str, Any]:
        return self._rates._asdict() | {
            "duplicates": self._duplicates,
            "background": self._background,
            "only_outcomes": self._only,
            "dtype": None if self._dtype is None else self._dtype.name,
            "threads": self._threads,
        }

    def _state(self) -> State:
        learned, arrays = Fields(self._learned.fields()).save()
        learned |= {"initial": [self._initial.cues, self._initial.outcomes], "labels": list(self._weight_labels())}
        return State(self._settings(), learned, arrays | {"initial.weights": self._initial.values})

    @classmethod
    def _from_state(cls, state: State) -> Self:
        model, (settings, learned, arrays) = cls.__new__(cls), state
        if settings["only_outcomes"] not in (None, learned["initial"][1]):  # or rows would be made for the rest
            raise ValueError("the initial outcomes do not match only_outcomes")
        RescorlaWagner.__init__(model, **settings, weights=(arrays["initial.weights"], *learned["initial"]))
        cues, outcomes = (distinct_labels("labels", labels) for labels in learned["labels"])
        if arrays["weights"].shape != (len(cues), len(outcomes)):  # before memory is taken for them
            raise ValueError("the weights do not match the labels")
        if model._only not in (None, outcomes):
            raise ValueError("the outcomes do not match only_outcomes")
        model._learned = Associations(model._rates, model._learned.dtype, model._threads, cues, outcomes)
        load(model._learned.fields(), learned, arrays)
        return model
