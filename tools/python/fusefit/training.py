"""The training loop: epochs of shuffled rows, early stopping, cancelling and resuming."""

from collections.abc import Callable, Sequence
from typing import Any, Unpack

from . import _core
from ._arrays import Data, optional
from ._paths import Path, file_name
from .context import Context, call
from .networks import Objective, objective_arrays
from .ranks import Ranks, collective, transport
from .records import Checkpoint, EpochProgress, Mlp, Optimiser, TrainingState


class EpochOptions(Objective, total=False):
    epochs: int  # 100, with those of earlier calls
    batch: int  # 64
    shuffle: bool  # True
    stretch_schedule: bool  # True: a schedule without steps falls over all the epochs
    validation: tuple[Data, Data] | None  # x and y of rows for early stopping
    patience: int  # 10 epochs without a new least loss on those
    progress: Callable[[EpochProgress], object] | None  # returns True to end with checkpoints that can resume


def _train(
    starts: Sequence[Checkpoint], x: Data, y: Data, context: Context | None, ranks: Ranks | None, options: Any
) -> list[Checkpoint]:
    arrays = objective_arrays(x, y, options)
    validation = options.pop("validation", None)
    if validation is not None and not (isinstance(validation, tuple | list) and len(validation) == 2):
        raise TypeError("validation: expected a pair (x, y)")
    validation_x, validation_y = validation or (None, None)
    arrays += optional(validation_x, "validation x"), optional(validation_y, "validation y")
    objective = {name: options.pop(name) for name in Objective.__optional_keys__ & options.keys()}
    patience, progress = options.pop("patience", None), options.pop("progress", None)
    if patience is not None and validation_x is None:
        raise ValueError("patience: it needs validation rows")
    return call(
        context,
        _core.train_ensemble,
        arrays,
        starts,
        patience,
        objective,
        options,
        progress,
        transport(ranks),
    )


@collective
def train_epochs(
    start: Mlp | Checkpoint,
    x: Data,
    y: Data,
    optimiser: Optimiser | None = None,
    *,
    seed: int | None = None,
    context: Context | None = None,
    ranks: Ranks | None = None,
    **options: Unpack[EpochOptions],
) -> Checkpoint:
    """Trains a network, or goes on from a checkpoint with the bits of an unbroken run. `seed` orders the rows.

    The options are epochs, batch, shuffle, stretch_schedule, validation, patience, progress, and those of an
    Objective. Ctrl-C ends the call.
    """
    if not isinstance(start, Checkpoint):
        start = Checkpoint(TrainingState(start, optimiser or Optimiser()), seed or 0)
    elif optimiser is not None or seed is not None:
        raise ValueError("optimiser, seed: a Checkpoint has its own")
    return _train([start], x, y, context, ranks, options)[0]


def train_ensemble(
    starts: Sequence[Checkpoint],
    x: Data,
    y: Data,
    *,
    context: Context | None = None,
    **options: Unpack[EpochOptions],
) -> list[Checkpoint]:
    """train_epochs for many networks of one shape at once. Each gets the bits that it would get alone."""
    return _train(starts, x, y, context, None, options)


def trained_network(checkpoint: Checkpoint) -> Mlp:
    """The best network on the validation rows if there were any, or else the last."""
    return _core.trained_network(checkpoint)


def save_checkpoints(path: Path, checkpoints: Sequence[Checkpoint]) -> None:
    _core.save_checkpoints(file_name(path), checkpoints)


def load_checkpoints(path: Path) -> list[Checkpoint]:
    return _core.load_checkpoints(file_name(path))
