"""scikit-learn estimators. Their parameters are the options of fusefit.fit and of a Context.

Unlike fit(), they train on every row unless `holdout` is set, which intervals and class sets need.
"""

import numbers
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from ._arrays import Data
from .context import Context
from .fitting import fit
from .model import Interval, Model
from .records import Doubles, FitReport, Task

_INPUT = {"accept_sparse": "csr", "dtype": (np.float64, np.float32)}


class _Estimator(BaseEstimator):
    _model: ClassVar[str]
    model_: Model
    report_: FitReport

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _context(self) -> Context:
        return Context(self.device, self.threads, self.precision)

    def _fit(self, X: Data, y: Data, task: Task) -> None:
        options = self.get_params(deep=False)
        for name in ("device", "threads", "precision"):
            del options[name]
        seed = options.pop("random_state")
        if not isinstance(seed, numbers.Integral):
            seed = check_random_state(seed).randint(np.iinfo(np.int32).max)
        options.update(model=self._model, seed=seed, report=bool(self.holdout))
        self.model_, self.report_ = fit(X, y, task=task, context=self._context(), **options)
        self.model_._name_features(list(getattr(self, "feature_names_in_", ())))

    def _rows(self, X: Data) -> Data:
        check_is_fitted(self, "model_")
        return validate_data(self, X, reset=False, **_INPUT)

    def _calibrated_rows(self, X: Data) -> Data:
        rows = self._rows(X)
        if self.report_.test is None:
            raise ValueError(
                "holdout: intervals and sets need held-out rows; fit with holdout=0.2, for example"
            )
        return rows


class _Regressor(RegressorMixin, _Estimator):
    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def fit(self, X: Data, y: Data) -> Self:
        X, y = validate_data(self, X, y, multi_output=True, y_numeric=True, ensure_min_samples=2, **_INPUT)
        self._fit(X, y, "regression")
        return self

    def predict(self, X: Data) -> Doubles:
        rows = self._rows(X)
        values: Doubles = self.model_.predict(rows, context=self._context())
        return values

    def predict_interval(self, X: Data, coverage: float = 0.9) -> Interval:
        """Conformal intervals, from the rows that `holdout` kept back."""
        rows = self._calibrated_rows(X)
        return self.model_.interval(rows, coverage, context=self._context())


class _Classifier(ClassifierMixin, _Estimator):
    classes_: NDArray[Any]

    def fit(self, X: Data, y: Data) -> Self:
        X, y = validate_data(self, X, y, ensure_min_samples=2, **_INPUT)
        check_classification_targets(y)
        self._fit(X, y, "classification")
        self.classes_ = np.unique(y)
        return self

    def predict_proba(self, X: Data) -> Doubles:
        rows = self._rows(X)
        probabilities: Doubles = self.model_.probabilities(rows, context=self._context())
        return probabilities

    def predict(self, X: Data) -> NDArray[Any]:
        likeliest = self.predict_proba(X).argmax(1)
        labels: NDArray[Any] = self.classes_[likeliest]
        return labels

    def predict_set(self, X: Data, coverage: float = 0.9) -> NDArray[np.bool_]:
        """Conformal sets of classes, rows x classes, from the rows that `holdout` kept back."""
        rows = self._calibrated_rows(X)
        members: NDArray[np.bool_] = self.model_.class_sets(rows, coverage, context=self._context())
        return members


def _keep(estimator: _Estimator, arguments: dict[str, Any]) -> None:
    """scikit-learn wants each argument of a constructor stored as it is, under its own name."""
    for name, value in list(arguments.items()):
        if name != "self":
            setattr(estimator, name, value)


class _NNTt(_Estimator):
    _model = "nntt"

    def __init__(
        self,
        hidden: Sequence[int] = (50, 50),
        *,
        activation: str = "relu",
        residual: int = 0,
        epochs: int | None = None,
        batch: int = 64,
        rate: float | None = None,
        decay: float | None = None,
        ridge: float | None = None,
        holdout: float = 0.0,
        random_state: Any = 0,
        device: str = "auto",
        threads: int = 0,
        precision: str = "auto",
    ) -> None:
        _keep(self, locals())


class _MLP(_Estimator):
    _model = "mlp"

    def __init__(
        self,
        hidden: Sequence[int] = (50, 50),
        *,
        activation: str = "relu",
        residual: int = 0,
        loss: str = "mse",
        method: str = "adamw",
        epochs: int | None = None,
        batch: int = 64,
        rate: float | None = None,
        decay: float | None = None,
        schedule: str | None = "cosine",
        patience: int | None = None,
        validation: float = 0.1,
        holdout: float = 0.0,
        random_state: Any = 0,
        device: str = "auto",
        threads: int = 0,
        precision: str = "auto",
    ) -> None:
        _keep(self, locals())


class _ELM(_Estimator):
    _model = "elm"

    def __init__(
        self,
        features: int = 1024,
        *,
        feature_kind: str = "relu",
        sampled: bool = False,
        scale: float = 1.0,
        degree: int = 3,
        ridge: float | None = None,
        route: str = "auto",
        holdout: float = 0.0,
        random_state: Any = 0,
        device: str = "auto",
        threads: int = 0,
        precision: str = "auto",
    ) -> None:
        _keep(self, locals())


class NNTtRegressor(_Regressor, _NNTt):
    """A smooth function is fitted to the data, and a small network is trained on that function."""


class NNTtClassifier(_Classifier, _NNTt):
    """A smooth function is fitted to the classes, and a small network is trained on that function."""


class MLPRegressor(_Regressor, _MLP):
    """A network, trained on the data itself."""


class MLPClassifier(_Classifier, _MLP):
    """A network, trained on the data itself."""


class ELMRegressor(_Regressor, _ELM):
    """An extreme learning machine: ridge regression on random features."""


class ELMClassifier(_Classifier, _ELM):
    """An extreme learning machine: ridge regression of one-hot classes on random features."""
