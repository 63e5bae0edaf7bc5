"""What is written about the package agrees with it."""

import ast
import dataclasses
import re
import sys
import typing
from pathlib import Path

import fusefit
import numpy as np
import pytest
from conftest import run
from fusefit import data, fitting, model, networks, solves, training

ROOT = Path(__file__).resolve().parents[2]


def test_the_stubs_are_those_of_the_module(tmp_path):
    run(sys.executable, "-m", "nanobind.stubgen", "-m", "fusefit._core", "-o", tmp_path / "made.pyi")
    made, kept = tmp_path / "made.pyi", Path(fusefit.__file__).with_name("_core.pyi")
    assert ast.dump(ast.parse(made.read_text())) == ast.dump(ast.parse(kept.read_text())), (
        "build python_stubs"
    )


X = np.eye(3)
CALLS = {
    fitting.FitOptions: lambda **options: fusefit.fit(X, X, **options),
    fitting.SurrogateOptions: lambda **options: fusefit.fit_surrogate(np.sin, [0], [1], **options),
    model.ReportOptions: lambda **options: fusefit.fit(X, X, report=options),
    networks.MlpOptions: lambda **options: fusefit.random_mlp([1, 1], **options),
    networks.SequentialOptions: lambda **options: fusefit.load_network("absent", **options),
    training.EpochOptions: lambda **options: fusefit.train_epochs(
        fusefit.random_mlp([3, 3]), X, X, **options
    ),
    solves.FeatureOptions: lambda **options: fusefit.random_features(1, **options),
    solves.RidgeOptions: lambda **options: fusefit.solve_ridge(fusefit.linear_features(3), X, X, **options),
    data.ParseOptions: lambda **options: fusefit.read_dataset("absent", **options),
}


@pytest.mark.parametrize("options", CALLS)
def test_each_typed_option_reaches_the_library_with_the_words_that_it_lists(options):
    for name, annotation in typing.get_type_hints(options).items():
        with pytest.raises((TypeError, ValueError)) as refusal:
            CALLS[options](**{name: object()})
        assert "there is no option" not in str(refusal.value) and "absent" not in str(refusal.value)
        if typing.get_origin(annotation) is typing.Literal:
            assert set(typing.get_args(annotation)) <= set(
                str(refusal.value).split(" one of ")[1].split(", ")
            )


def test_the_defaults_of_records_are_the_librarys():
    state = fusefit.Network(fusefit.TrainingState(fusefit.random_mlp([1, 1]), {})).snapshot()
    assert (state.optimiser, state.network.leak) == (fusefit.Optimiser(), fusefit.Mlp().leak)


def test_the_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    examples = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)
    assert len(examples) > 5
    names = {}
    for example in examples:
        if "mpi4py" not in example:  # ranks_test.py runs that one
            exec(example, names)  # noqa: S102


def test_results_have_the_fields_of_their_classes():
    """The module fills them in directly, so nothing else would notice a field that one side lacks."""
    text = (ROOT / "tools/python/src/records.hpp").read_text()
    bound = [re.split(r",\s*", fields) for fields in re.findall(r"FUSEFIT_RECORD\((.*?)\);", text, re.DOTALL)]
    assert len(bound) > 20
    for name, *fields in bound:
        assert set(fields) == {field.name for field in dataclasses.fields(getattr(fusefit.records, name))}
