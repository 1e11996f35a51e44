"""The classifier, and its coding of classes."""

import copy
import numbers
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import compress
from typing import Any, Literal, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils import compute_class_weight, compute_sample_weight
from sklearn.utils.multiclass import check_classification_targets, type_of_target, unique_labels
from sklearn.utils.validation import column_or_1d

from deltarule import _checks
from deltarule._activation import Activation, Traits, checked, evaluate, traits
from deltarule._data.frames import cells, is_column
from deltarule._data.inputs import sample_weights
from deltarule._data.tables import Table
from deltarule._estimators.base import DeltaEstimator, all_or_nothing, per_sample, with_names
from deltarule._layers.classes import with_class
from deltarule._native._labels import MISSING_HINT
from deltarule._types import Array, ArrayLike, Data, Rate


def _arrivals(known: Array, labels: Array, named: Array | None) -> list[tuple[int, Array]]:
    """The row at which each new class arrives, and that class in an array. Those that are `named` come first."""
    values, rows = np.unique(labels if named is None else named, return_index=True)
    new = np.flatnonzero(~np.isin(values, known))
    if len(new):
        unique_labels(known, values)  # refuses measurements, and a mixture of text and numbers
    rows *= named is None
    return [(int(rows[place]), values[place : place + 1]) for place in new[np.argsort(rows[new], kind="stable")]]


def _rows_of(data: Any, rows: slice) -> Any:
    if isinstance(data, Table):
        part = Table(data.name, data.dense(rows, data.natural_dtype))
        part.labels = data.labels
        return part
    return None if data is None else (data.tocsr() if hasattr(data, "tocsr") else data)[rows]


@contextmanager
def _rows_from(first: int) -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError, ArithmeticError) as error:
        if first:
            error.args = (f"{error} (rows are counted from row {first}, where a new class began)",)
        raise


class DeltaClassifier(ClassifierMixin, DeltaEstimator):  # type: ignore[misc]
    """Binary, multi-class or multi-label classification, with one output per class.

    The parameters are those of `DeltaRule` and its `fit`, and `class_weight` as in scikit-learn. By default the
    outputs are a softmax and learn by Δw = α (t − y) x, the delta rule for the cross-entropy: unlike ``rule="delta"``,
    it cannot stall on a sample that it gets badly wrong. For two classes, for several labels at once and under any
    other rule, ``"softmax"`` stands for logistic outputs.

    Attributes
    ----------
    model_ : DeltaRule
    classes_, coef_, intercept_, loss_curve_, n_iter_

    Examples
    --------
    >>> classifier = DeltaClassifier().fit([[1], [2], [8], [9]], ["low", "low", "high", "high"])
    >>> classifier.predict([[0], [7]]).tolist()
    ['low', 'high']
    """

    def __init__(
        self,
        activation: str | Activation = "softmax",
        rate: Rate = "auto",
        *,
        rule: str = "perceptron",
        bias: bool = True,
        normalize: bool = False,
        decay: float = 0.0,
        l2: float | Literal["auto"] = "auto",
        memory: float | Literal["auto"] = "auto",
        missing: Literal["error", "mean"] = "error",
        epochs: int | None = None,
        max_epochs: int = 1000,
        tol: float = 1e-4,
        batch_size: int | None = 1,
        momentum: float = 0.0,
        shuffle: bool = True,
        random_state: int | np.random.RandomState | None = 0,
        threads: int | None = None,
        warm_start: bool = False,
        class_weight: dict[Any, float] | str | None = None,
    ) -> None:
        super().__init__(
            activation,
            rate,
            rule=rule,
            bias=bias,
            normalize=normalize,
            decay=decay,
            l2=l2,
            memory=memory,
            missing=missing,
            epochs=epochs,
            max_epochs=max_epochs,
            tol=tol,
            batch_size=batch_size,
            momentum=momentum,
            shuffle=shuffle,
            random_state=random_state,
            threads=threads,
            warm_start=warm_start,
        )
        self.class_weight = class_weight

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    @property
    def _traits(self) -> Traits:
        return traits(checked("activation", self.activation))

    def _units(self, classes: Array, multi_label: bool) -> str | Activation:
        exclusive = len(classes) > 2 and not multi_label and self.rule == "perceptron"
        return "logistic" if self.activation == "softmax" and not exclusive else self.activation

    def _without_gaps(self, y: Any, sample_weight: Any, anew: bool) -> tuple[Any, Any]:
        """A sample without a label gets the last one before it, and no weight. NumPy would make it the text "nan"."""
        if isinstance(y, str | numbers.Number):
            return [y], sample_weight
        is_listed = isinstance(y, list | tuple) or ((array := np.asarray(y)).ndim == 1 and array.dtype.kind in "Of")
        labels = (cells(y, slice(None)) if is_column(y) else np.asarray(y, object).tolist()) if is_listed else []
        known = np.array([not _checks.is_missing(label) for label in labels], bool)
        if len({isinstance(label, str) for label in compress(labels, known)}) > 1:
            raise ValueError("y holds both text and numbers; give the classes as one or the other")
        if known.all():
            return y, sample_weight
        if self.missing != "mean" or (anew and not known.any()):
            raise ValueError(f"y holds NaN or None at row {known.argmin()} ({MISSING_HINT})")
        stand_ins = np.maximum.accumulate(np.where(known, np.arange(len(known)), -1))
        first = labels[known.argmax()] if anew else self.classes_[0]
        weights = sample_weights(per_sample(1 if sample_weight is None else sample_weight, len(known)), len(known))
        return [first if row < 0 else labels[row] for row in stand_ins], weights * known

    def _labelled(self, X: Data, y: Data, reset: bool) -> tuple[Any, Array, bool]:
        X, labels = self._validate(X, reset, y=y, multi_output=True)
        labels = labels.toarray() if hasattr(labels, "toarray") else labels
        if reset:  # later, each label is looked up among the classes
            check_classification_targets(labels)
        multi_label = labels.ndim == 2 and type_of_target(labels) == "multilabel-indicator"
        return X, labels if multi_label else column_or_1d(labels, warn=True), multi_label

    def _require_classes(self, classes: Array, multi_label: bool) -> None:
        if multi_label != self._multi_label or not np.array_equal(classes, self.classes_):
            raise ValueError(f"the classes {classes} differ from those of the first call, {self.classes_}")

    def _targets(self, y: Array, classes: Array, multi_label: bool) -> Array:
        if multi_label and np.abs(y).max() > 1:
            raise ValueError(f"y with several columns must mark each label by 0 or 1, but holds {np.unique(y)}")
        present = y > 0 if multi_label else y[:, None] == classes
        if not multi_label and not present.any(axis=1).all():
            raise ValueError(f"y holds {y[present.any(axis=1).argmin()]}, which is not among the classes {classes}")
        if len(classes) <= 2 and not multi_label:
            present = ~present[:, :1]
        return np.where(present, np.int8(1), np.int8(-1)) if self._traits.signed else present

    def _weights(self, y: Array, classes: Array | None, sample_weight: ArrayLike | None) -> ArrayLike | None:
        if self.class_weight is None:
            return sample_weight
        given = sample_weights(per_sample(1 if sample_weight is None else sample_weight, len(y)), len(y))
        if self.class_weight == "balanced":  # each class gets an equal share of the samples' weight
            factors = np.ones(len(y))
            for column in y.reshape(len(y), -1).T:
                codes = np.unique(column, return_inverse=True)[1]
                totals = np.bincount(codes, given)
                factors *= totals.sum() / np.count_nonzero(totals) / np.where(totals > 0, totals, 1)[codes]
        elif y.ndim == 2:
            factors = compute_sample_weight(self.class_weight, y)
        elif classes is None:  # the dict may name classes that are yet to come
            named: Any = self.class_weight
            factors = np.array([named.get(label, 1.0) for label in y.tolist()])
        else:
            factors = compute_class_weight(self.class_weight, classes=classes, y=y)[np.searchsorted(classes, y)]
        return np.asarray(factors * given)

    def fit(self, X: Data, y: Data, sample_weight: ArrayLike | None = None) -> Self:
        """Train over epochs, from zero weights or, with `warm_start`, from the present ones."""
        with all_or_nothing(self):
            y, sample_weight = self._without_gaps(y, sample_weight, self._starts_anew)
            X, labels, multi_label = self._labelled(X, y, reset=self._starts_anew)
            classes = np.arange(labels.shape[1]) if multi_label else np.unique(labels)
            if len(classes) < 2:
                raise ValueError(f"y has only one class, {classes[0]}; a classifier needs at least two")
            if not self._starts_anew:
                self._require_classes(classes, multi_label)
            T, weights = self._targets(labels, classes, multi_label), self._weights(labels, classes, sample_weight)
            self._fit(X, with_names(T, y), weights, activation=self._units(classes, multi_label))
        self._set_classes(classes, multi_label, -1 if multi_label and labels.min() < 0 else 0)
        return self

    def _set_classes(self, classes: Array, multi_label: bool, absent: int) -> None:
        self.classes_: Array = classes
        self._multi_label: bool = multi_label
        self._absent: int = absent
        self._places = {} if multi_label else {label: place for place, label in enumerate(classes.tolist())}
        self._halfway, self._no = self._traits.halfway, self._traits.no

    def partial_fit(
        self, X: Any, y: Any, classes: ArrayLike | None = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """One pass in the given order. A new class is taken on at its first sample, or when `classes` names it."""
        is_usual = classes is None or (hasattr(self, "classes_") and np.array_equal(classes, self.classes_))
        if is_usual and sample_weight is None and self.class_weight is None and self._is_one_row(X, y):
            place = self._places.get(y[0]) if isinstance(y[0], str | numbers.Real) else None
            if place is not None:
                t = [self._no] * len(self._places)
                t[place] = 1.0
                self.model_.step(X[0], t if len(t) > 2 else [self._no if place == 0 else 1.0])
                return self
        self._learn(X, y, classes, sample_weight, None)
        return self

    def adapt(
        self,
        X: Data,
        y: Data,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        *,
        proba: bool = False,
    ) -> Array:
        """Learn as `partial_fit` does, and return each sample's class as predicted before its update.

        With `proba`, return the probabilities, in the order of the final `classes_` and 0 for a class that had yet
        to come. A first sample without `classes` gets its own class, as no other is known.

        Examples
        --------
        >>> DeltaClassifier().adapt(5 * [{"cheap": 1}, {"hello": 1}], 5 * ["spam", "ham"])[-4:].tolist()
        ['spam', 'ham', 'spam', 'ham']
        """
        runs: list[tuple[Array, Array, Array]] = []
        self._learn(X, y, classes, sample_weight, runs)
        if self._multi_label:
            outputs = runs[0][2]
            return self._chances(outputs) if proba else np.where(self._chances(outputs) >= 0.5, 1, self._absent)
        chances, row = np.zeros((sum(len(run[2]) for run in runs), len(self.classes_))), 0
        chances[:] = absent = 0 if proba else -np.inf
        for known, newest, outputs in runs:
            shares = self._chances(outputs, clips=proba) if len(known) > 1 else 1.0
            chances[row : row + len(outputs), np.searchsorted(self.classes_, known)] = shares
            chances[row, np.searchsorted(self.classes_, newest)] = absent  # its first sample could not have known it
            row += len(outputs)
        return np.asarray(chances / chances.sum(axis=1, keepdims=True) if proba else self.classes_[chances.argmax(1)])

    def _learn(
        self, X: Data, y: Data, classes: ArrayLike | None, sample_weight: ArrayLike | None, runs: list[Any] | None
    ) -> None:
        """`runs` receives the classes, any new one and the outputs of each run of samples up to the next."""
        first = not hasattr(self, "model_")
        if isinstance(self.class_weight, str):
            raise ValueError('class_weight="balanced" needs all the data: give partial_fit a dict of weights')
        y, sample_weight = self._without_gaps(y, sample_weight, first)
        X, labels, multi_label = self._labelled(X, y, reset=first)
        if multi_label:
            start = named = np.arange(labels.shape[1])
        else:
            named = labels[:1] if classes is None else np.unique(classes)
            start = named if first else self.classes_
        if not first and (multi_label or self._multi_label):
            self._require_classes(start, multi_label)
        arrivals = [] if multi_label else _arrivals(start, labels, None if classes is None else named)
        weights = per_sample(self._weights(labels, None, sample_weight), len(labels))
        model, known = self._present_model(activation=self._units(start, multi_label)), start
        if arrivals:  # whose runs must be learned all or not at all
            model = copy.copy(model)
            weights = None if weights is None else sample_weights(weights, len(labels))
        done, newest = 0, known[:0]
        for row, label in [*arrivals, (len(labels), None)]:
            if row > done:
                rows = slice(done, row)
                T = with_names(self._targets(labels[rows], known, multi_label), y)
                with _rows_from(done):
                    part, factors = (_rows_of(X, rows), _rows_of(weights, rows)) if arrivals else (X, weights)
                    if runs is None:
                        model.partial_fit(part, T, sample_weight=factors)
                    else:
                        runs.append((known, newest, model.adapt(part, T, sample_weight=factors)))
            if label is not None:
                grown, place = np.union1d(known, label), int(np.searchsorted(known, label[0]))
                model, known, done = with_class(model, len(known), place, self._units(grown, False)), grown, row
                newest = label if classes is None else newest
        self._keep(model)
        self._set_classes(known, multi_label, -1 if multi_label and labels.min() < 0 else 0 if first else self._absent)

    def decision_function(self, X: Data) -> Array:
        """Each class's net input, positive for "yes"; for two classes, that of the second."""
        X = self._checked(X)
        h: Array = self.model_.net_input(X) - self._halfway
        return h[:, 0] if h.shape[1] == 1 else h

    def predict(self, X: Data) -> Array:
        """Each sample's class; if multi-label, a 1 for each label that it has, and otherwise 0 or −1 as in y."""
        h = self.decision_function(X)
        if self._multi_label:
            return np.where(h >= 0, 1, self._absent)
        return self.classes_.take((h >= 0).view(np.int8) if h.ndim == 1 else h.argmax(axis=1), mode="clip")

    def _chances(self, outputs: Array, clips: bool = True) -> Array:
        """A column for each class. Unless it `clips`, only their order means anything."""
        p = (outputs + 1) / 2 if self._no else outputs
        p = np.clip(p, 1e-300 if self.model_.activation in ("logistic", "softmax") else 1e-15, 1) if clips else p
        if self._multi_label:
            return p
        if p.shape[1] == 1:
            return np.hstack([np.maximum(1 - p, 1e-300) if clips else 1 - p, p])
        return p / p.sum(axis=1, keepdims=True) if clips else p

    def predict_proba(self, X: Data) -> Array:
        """The outputs as probabilities, which sum to one unless the problem is multi-label."""
        X = self._checked(X)
        if len(self.classes_) == 1:
            return np.ones_like(np.asarray(self.model_.predict(X)))
        if self.model_.activation == "softmax":
            return np.asarray(self.model_.predict(X))
        if self.model_.activation == "logistic" and len(self._places) > 2:
            log_p = -evaluate("softplus", -self.model_.net_input(X))[0]  # outputs far below zero keep their order
            return self._chances(np.exp(log_p - log_p.max(axis=1, keepdims=True)))
        return self._chances(self.model_.predict(X))
