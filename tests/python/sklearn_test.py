import fusefit
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.datasets import load_iris
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, parametrize_with_checks

ESTIMATORS = [
    fusefit.NNTtRegressor(),
    fusefit.NNTtClassifier(),
    fusefit.MLPRegressor(),
    fusefit.MLPClassifier(),
    fusefit.ELMRegressor(),
    fusefit.ELMClassifier(),
]


@parametrize_with_checks(ESTIMATORS)
def test_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=str)
def test_column_names(estimator):
    check_dataframe_column_names_consistency(type(estimator).__name__, estimator)


@pytest.mark.parametrize("kind", [fusefit.NNTtClassifier, fusefit.MLPClassifier, fusefit.ELMClassifier])
def test_defaults_learn_iris(kind):
    assert cross_val_score(kind(), *load_iris(return_X_y=True), cv=2).mean() > 0.9


def test_a_search_on_threads_finds_the_better_width(samples):
    from joblib import parallel_config

    with parallel_config("threading"):
        search = GridSearchCV(fusefit.ELMRegressor(), {"features": [2, 64]}, cv=2, n_jobs=2).fit(*samples)
    assert search.best_params_ == {"features": 64} and search.best_score_ > 0.8


def test_an_estimator_is_fit_with_its_options(samples, fitted):
    x, y = pd.DataFrame(samples[0], columns=["a", "b", "c"]), samples[1]
    estimator = fusefit.NNTtRegressor(epochs=200, holdout=0.2).fit(x, y)
    assert_array_equal(estimator.predict_interval(x), fitted.model.interval(x))
    assert estimator.model_.feature_names == ["a", "b", "c"]
    assert fusefit.lipschitz(estimator, steps=0).upper == fusefit.lipschitz(fitted.model, steps=0).upper
    with pytest.raises(ValueError, match="holdout: intervals and sets need held-out rows"):
        fusefit.ELMRegressor(8).fit(x, y).predict_interval(x)
    sets = fusefit.ELMClassifier(32, holdout=0.3).fit(x, y > 10).predict_set(x)
    assert sets[np.arange(300), (y > 10).astype(int)].mean() > 0.85


def test_random_state(samples):
    def predictions(state):
        return fusefit.ELMRegressor(8, random_state=state).fit(*samples).predict(samples[0]).tolist()

    assert predictions(1) == predictions(np.int64(1)) != predictions(2)
    assert predictions(None) != predictions(None)
