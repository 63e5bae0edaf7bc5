"""Fused kernels for networks, ridge solves on random features, and exact reductions over pairs of points.

    model, report = fusefit.fit(x, y)
    model.predict(new_x)

Calls take NumPy arrays, SciPy sparse matrices, pandas frames and PyTorch tensors. scikit-learn is loaded with
the first estimator, and PyTorch with FusedMLP.
"""

import importlib
from typing import TYPE_CHECKING

from . import _core
from .bounds import lipschitz
from .context import Context, devices
from .data import Dataset, read_dataset, read_points
from .errors import CancelledError, NumericalError, UnavailableError
from .fitting import fit, fit_surrogate
from .model import Model, load
from .networks import Network, load_network, random_mlp, save_network
from .pairs import (
    PointSets,
    diameter,
    distance_matrix,
    envelopes,
    hausdorff,
    modulus_of_continuity,
    nearest,
    point_slopes,
)
from .ranks import Ranks
from .records import Checkpoint, Features, Layer, Mlp, Optimiser, Readout, Schedule, TrainingState
from .solves import (
    RidgeAccumulator,
    as_network,
    directed_features,
    evaluate,
    linear_features,
    operator_rows,
    random_features,
    sampled_features,
    solve_ridge,
    solve_ridge_batch,
)
from .training import load_checkpoints, save_checkpoints, train_ensemble, train_epochs, trained_network

__version__ = _core.version()

# Without the lazy names, so that `from fusefit import *` needs only NumPy.
__all__ = [
    "CancelledError",
    "Checkpoint",
    "Context",
    "Dataset",
    "Features",
    "Layer",
    "Mlp",
    "Model",
    "Network",
    "NumericalError",
    "Optimiser",
    "PointSets",
    "Ranks",
    "Readout",
    "RidgeAccumulator",
    "Schedule",
    "TrainingState",
    "UnavailableError",
    "as_network",
    "devices",
    "diameter",
    "directed_features",
    "distance_matrix",
    "envelopes",
    "evaluate",
    "fit",
    "fit_surrogate",
    "hausdorff",
    "linear_features",
    "lipschitz",
    "load",
    "load_checkpoints",
    "load_network",
    "modulus_of_continuity",
    "nearest",
    "operator_rows",
    "point_slopes",
    "random_features",
    "random_mlp",
    "read_dataset",
    "read_points",
    "sampled_features",
    "save_checkpoints",
    "save_network",
    "solve_ridge",
    "solve_ridge_batch",
    "train_ensemble",
    "train_epochs",
    "trained_network",
]

_LAZY = {"FusedMLP": "torch"} | {
    model + task: "sklearn" for model in ("NNTt", "MLP", "ELM") for task in ("Regressor", "Classifier")
}

if TYPE_CHECKING:
    from .sklearn import ELMClassifier as ELMClassifier
    from .sklearn import ELMRegressor as ELMRegressor
    from .sklearn import MLPClassifier as MLPClassifier
    from .sklearn import MLPRegressor as MLPRegressor
    from .sklearn import NNTtClassifier as NNTtClassifier
    from .sklearn import NNTtRegressor as NNTtRegressor
    from .torch import FusedMLP as FusedMLP
else:

    def __getattr__(name: str) -> object:
        if name in _LAZY.values():
            return importlib.import_module(f".{name}", __name__)
        if name in _LAZY:
            return getattr(__getattr__(_LAZY[name]), name)
        raise AttributeError(f"module 'fusefit' has no attribute {name!r}")
