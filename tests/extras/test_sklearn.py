import numpy as np
import pytest

pytest.importorskip("sklearn")

from reference import ACTIVATIONS, assert_close
from sklearn import exceptions
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from deltarule import Activation, ConvergenceWarning, DivergenceError
from deltarule.sklearn import DeltaClassifier, DeltaRegressor

NOT_REPEATS = {
    f"check_sample_weight_equivalence_on_{kind}_data": 'l2="auto" counts rows, whatever their weights'
    for kind in ("dense", "sparse")
}


@pytest.mark.filterwarnings("default")
@parametrize_with_checks([DeltaRegressor(), DeltaClassifier()], expected_failed_checks=lambda _: NOT_REPEATS)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("name", ["wine", "cancer", "digits", "iris"])
def test_raw_data_score_as_scaled_logistic_regression(real_data, name):
    peer = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
    ours, theirs = (cross_val_score(model, *real_data[name]).mean() for model in (DeltaClassifier(), peer))
    assert ours > theirs - 0.02


def test_pipeline_and_grid_search(rng):
    x = rng.uniform(0, 10, (200, 1))
    pipeline = make_pipeline(PolynomialFeatures(), DeltaRegressor())
    search = GridSearchCV(pipeline, {"polynomialfeatures__degree": [1, 2], "deltaregressor__bias": [False, True]})
    assert search.fit(x, (x[:, 0] - 5) ** 2).best_score_ > 0.9999
    assert len(search.best_estimator_[-1].loss_curve_) == search.best_estimator_[-1].n_iter_ > 0


@pytest.mark.parametrize("activation", ["logistic", "tanh", "linear", "softplus"])
def test_text_labels_in_a_stream(real_data, rng, activation):
    X, y = real_data["wine"]
    names, model = np.array(["red", "rosé", "white"])[y], DeltaClassifier(activation)
    for rows in np.array_split(rng.permutation(len(X)), 9):
        model.partial_fit(X[rows], names[rows], classes=np.unique(names))
    assert model.score(X, names) > 0.94
    np.testing.assert_allclose(model.predict_proba(X).sum(axis=1), 1)
    with pytest.raises(ValueError, match="green, which is not among"):
        model.partial_fit(X[:1], ["green"], classes=model.classes_)


def test_multi_label(rng):
    X = rng.normal(10, 2, (400, 3))
    model = DeltaClassifier().fit(X, X > 10)
    assert (model.predict(X) == (X > 10)).mean() > 0.98
    assert np.array_equal(model.predict_proba(X) >= 0.5, model.predict(X))


def test_a_rare_class_is_found_and_more_so_with_class_weight(rng):
    y = rng.random(5000) < 0.02
    X = rng.normal(size=(5000, 4)) + 1.5 * y[:, None]
    plain, balanced = (DeltaClassifier(class_weight=weight).fit(X, y) for weight in (None, "balanced"))
    assert 0.4 < plain.predict(X[y]).mean() < 0.85 < balanced.predict(X[y]).mean()
    assert plain.predict_proba(X)[:, 1].mean() == pytest.approx(y.mean(), rel=0.1)


@pytest.mark.parametrize("estimator", [DeltaRegressor, DeltaClassifier])
def test_a_failed_fit_changes_nothing(rng, estimator):
    X = pytest.importorskip("pandas").DataFrame(rng.normal(size=(40, 2)), columns=["a", "b"])
    model = estimator().fit(X, X["a"] > 0)
    with pytest.raises(ValueError, match="NaN"):
        model.fit(X[["b", "a"]] * np.nan, X["a"] > 0)
    assert model.feature_names_in_.tolist() == ["a", "b"]


def test_partial_fit_follows_set_params(rng):
    X = rng.normal(size=(500, 2))
    model = DeltaRegressor(rate=0.05).partial_fit(X, X[:, 0] + 2)
    model.set_params(rate=1e-12).partial_fit(X, -X[:, 0])
    assert np.allclose([*model.coef_, *model.intercept_], [1, 0, 2], atol=1e-6)
    assert model.set_params(threads=1).partial_fit(X, X[:, 0]).model_.n_seen == 1500


def test_set_params_does_not_hide_divergence(rng):
    X, model = rng.normal(size=(200, 10, 10)), DeltaRegressor()

    def learn():
        for call, rows in enumerate(X):
            model.set_params(rate=0.5 * 0.9999**call).partial_fit(rows, rows[:, 0])

    with pytest.raises(DivergenceError):
        learn()


def test_several_columns_of_classes_are_not_taken_for_labels(rng):
    X = rng.normal(size=(50, 2))
    with pytest.raises(ValueError, match=r"by 0 or 1, but holds \[1 2\]"):
        DeltaClassifier().fit(X, (X > 0) + 1)


def test_a_logistic_function_of_the_user_s_gets_targets_that_it_can_reach(rng):
    X = rng.normal(size=(500, 2))
    own, built_in = (
        DeltaClassifier(activation, 0.1, epochs=5).fit(X, X.sum(axis=1) > 1)
        for activation in (Activation(*ACTIVATIONS["logistic"]), "logistic")
    )
    assert np.allclose(own.predict_proba(X), built_in.predict_proba(X))
    assert np.array_equal(own.predict(X), built_in.predict(X))


@pytest.mark.parametrize("rate", ["auto", 0.001])
@pytest.mark.parametrize(("n_classes", "activation"), [(2, "logistic"), (4, "softmax")])
def test_the_loss_curve_is_what_the_classifier_minimises(rng, rate, n_classes, activation):
    X = rng.normal(size=(500, 4))
    y = (X + rng.gumbel(size=X.shape))[:, :n_classes].argmax(axis=1)
    model = DeltaClassifier(rate=rate, **({"l2": 0} if rate == "auto" else {})).fit(X, y)
    assert model.model_.activation == activation
    assert model.loss_curve_[-1] == pytest.approx(log_loss(y, model.predict_proba(X), normalize=False), rel=0.005)
    peer = LogisticRegression().fit(100 * X, y)  # whose weights are then too small for its penalty to matter
    assert_close(model.predict_proba(X), peer.predict_proba(100 * X), 0.03)


def test_balanced_classes_count_the_samples_weights(rng):
    y, X = rng.random(4000) < 0.5, rng.normal(size=(4000, 2))
    model = DeltaClassifier(class_weight="balanced").fit(X, y, 1 + 8 * y)
    assert model.predict_proba(X)[:, 1].mean() == pytest.approx(0.5, abs=0.01)


def test_no_random_state_is_numpy_s_own(real_data):
    def coefficients(seed):
        np.random.seed(seed)  # noqa: NPY002
        return DeltaRegressor(rate=0.001, epochs=1, random_state=None).fit(*real_data["iris"]).coef_.tolist()

    assert coefficients(0) == coefficients(0) != coefficients(1)


@pytest.mark.parametrize("estimator", [DeltaRegressor, DeltaClassifier])
def test_a_scalar_weight_and_a_warm_start(real_data, estimator):
    X, y = real_data["iris"]
    expected = estimator(rate=0.002, epochs=2, shuffle=False).fit(X, y)
    model = estimator(rate=0.001, epochs=1, shuffle=False, warm_start=True).fit(X, y, 2).fit(X, y, 2)
    assert_close(model.coef_, expected.coef_)
    with pytest.raises(ValueError, match="features"):
        model.fit(X[:, :2], y)


@pytest.mark.parametrize("category", [ConvergenceWarning, exceptions.ConvergenceWarning])
def test_either_package_s_warning_is_given(real_data, category):
    with pytest.warns(category, match="max_epochs") as caught:
        DeltaRegressor(rate=0.001, max_epochs=2).fit(*real_data["iris"])
    assert caught[0].filename == __file__


@pytest.mark.parametrize("estimator", [DeltaRegressor, DeltaClassifier])
def test_rows_pair_by_position_and_all_else_is_checked(rng, estimator):
    pd = pytest.importorskip("pandas")
    X = pd.DataFrame(rng.normal(size=(50, 2)), columns=["a", "b"])
    Y = (X > 0).astype(int).set_axis(X.index[::-1])
    model = estimator().fit(X, Y, pd.Series(1, Y.index))
    assert_close(model.coef_, estimator().fit(X, Y.to_numpy()).coef_)
    with pytest.raises(ValueError, match="another order"):
        model.partial_fit(X, Y[["b", "a"]])
    with pytest.raises(TypeError, match="categories"):
        model.predict(X.assign(b=pd.Categorical(Y.b)))
    for data in ((np.ma.masked_less(X.to_numpy(), -1), Y), (X, np.ma.array(Y.a.to_numpy(), mask=X.a > 1))):
        with pytest.raises(ValueError, match="masked"):
            estimator().fit(*data)


def test_numbered_columns_are_checked_and_labels_keep_their_coding(rng):
    X = pytest.importorskip("pandas").DataFrame(rng.normal(size=(80, 2)))
    model = DeltaClassifier().fit(X, Y := np.sign(X.to_numpy()))
    assert model.score(X, Y) > 0.9
    with pytest.raises(ValueError, match="another order"):
        model.predict(X[[1, 0]])
