import copy
import json
import os
import pickle

import fusefit
import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.metrics import r2_score

QUICK = {"model": "elm", "features": 32}


def test_a_fit_reports_its_scores_and_deviations(samples, fitted):
    (x, y), (model, report) = samples, fitted
    rows = report.test_rows
    assert report.test.r2 == pytest.approx(r2_score(y[rows], model.predict(x[rows]))) and report.test.r2 > 0.9
    assert model.score(x[rows], y[rows]).mse == pytest.approx(report.test.mse)
    assert (model.kind, model.task, report.stop) == ("nntt", "regression", "epochs")
    assert 0 < model.deviations.network.rms < model.deviations.network.max
    assert model.report.data.max == pytest.approx(np.delete(abs(model.predict(x) - y), rows).max(), rel=1e-4)
    assert model.error_bound > model.report.data.max


def test_intervals_and_locations(samples, fitted):
    (x, y), (model, report) = samples, fitted
    lower, upper = model.interval(x[report.test_rows], 0.8)
    assert 0.8 <= np.mean((lower <= y[report.test_rows]) & (y[report.test_rows] <= upper)) < 0.85
    assert model.locate(x[:1] + 100).reach.tolist() == ["far"] and model.locate(x).bounds is None
    found = model.with_report(x, y, report.test_rows, keep_rows=True, noise=0.1).locate(x)
    assert (abs(model.predict(x) - y) <= found.bounds).all()
    assert_array_equal(np.flatnonzero(found.distances), report.test_rows)


def test_jacobian_and_bracket(samples, fitted):
    x, model = samples[0], fitted.model
    exact, step = fusefit.Context(precision="f64"), np.array([1e-7, 0, 0])
    slope = (model.predict(x + step, context=exact) - model.predict(x - step, context=exact)) / 2e-7
    assert_allclose(model.jacobian(x, context=exact)[:, 0, 0], slope, atol=1e-5)
    bracket = fusefit.lipschitz(model, points=x, steps=3)
    assert 0.9 * np.linalg.norm(model.jacobian(x)[:, 0], axis=1).max() < bracket.lower <= bracket.upper


def test_files_and_pickles_keep_everything(samples, fitted, tmp_path):
    x, model = samples[0], fitted.model
    path = tmp_path / os.fsdecode(b"caf\xe9.safetensors")
    model.save(path)
    for other in (fusefit.load(path), pickle.loads(pickle.dumps(fitted)).model, copy.deepcopy(model)):
        assert_array_equal(other.interval(x), model.interval(x))
        assert other.deviations == model.deviations
    with pytest.raises(ValueError, match="null character"):
        model.save(f"{path}\0.new")
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(ValueError, match="cut short"):
        fusefit.load(path)


@pytest.mark.parametrize(
    "names",
    [["low", "=mid", "hé"], [False, True], [-1, 1], [0.5, 2.5], np.array(["p", "q"], object)],
    ids=str,
)
def test_labels_come_back_as_they_went_in(names, samples, tmp_path):
    x = samples[0]
    y = np.array(names)[np.digitize(x[:, 0], [-0.4, 0.4][: len(names) - 1])]
    model = fusefit.fit(x, y, report={"coverage": 0.8}, **QUICK).model
    assert (
        model.task == "classification" and model.score(x, y).accuracy == np.mean(model.predict(x) == y) > 0.85
    )
    assert_allclose(model.probabilities(x).sum(1), 1)
    assert model.class_sets(x)[np.arange(300), model.probabilities(x).argmax(1)].all()
    model.save(tmp_path / "model")
    for other in (pickle.loads(pickle.dumps(model)), fusefit.load(tmp_path / "model")):
        assert other.predict(x).tolist() == model.predict(x).tolist()


def test_the_task_follows_the_targets(samples):
    x = samples[0]
    y = np.digitize(x[:, 0], [-0.4, 0.4])
    assert fusefit.fit(x, y, **QUICK).model.task == "regression"
    assert fusefit.fit(x, pd.Series(y, dtype="category"), **QUICK).model.task == "classification"
    assert fusefit.fit(x, pd.DataFrame(y, dtype="category"), **QUICK).model.task == "classification"
    model = fusefit.fit(torch.tensor(x), torch.tensor(y), task="classification", **QUICK).model
    assert model.predict(torch.tensor(x)).dtype == torch.int64
    assert fusefit.fit(x, x[:, :2], **QUICK).model.predict(x).shape == (300, 2)


def test_frames_are_matched_by_name(samples):
    frame = pd.DataFrame(samples[0], columns=["a", "b", "c"]).assign(load=samples[1])
    model = fusefit.fit(frame[["a", "b", "c"]], frame["load"], **QUICK).model
    assert (model.feature_names, model.target_names) == (["a", "b", "c"], ["load"])
    assert_array_equal(model.predict(frame[["load", "c", "b", "a"]]), model.predict(samples[0]))
    with pytest.raises(ValueError, match="x: it has no column 'b'"):
        model.predict(frame[["a", "c", "load"]])


def test_the_program_reads_and_writes_the_same_models(samples, tmp_path, program):
    data, ours, theirs = tmp_path / "data.csv", tmp_path / "ours.safetensors", tmp_path / "theirs.safetensors"
    kinds = np.where(samples[1] > 10, "high", "low")
    pd.DataFrame(samples[0], columns=["a", "b", "c"]).assign(kind=kinds, id=range(300)).to_csv(
        data, sep=";", index=False
    )
    dataset = fusefit.read_dataset(data, target="kind", ignore="id")
    assert_array_equal(dataset.x, samples[0])
    assert_array_equal(dataset.y, kinds)
    model, report = fusefit.fit(dataset, **QUICK)
    model.save(ours)
    arguments = ["--target=kind", "--ignore=id", "--model=elm", "--features=32", "--json", "--out", theirs]
    assert json.loads(program("fit", data, *arguments))["test"]["auc"] == report.test.auc
    assert ours.read_bytes() == theirs.read_bytes()
    with pytest.warns(UserWarning, match="left out 1 column"):
        assert_array_equal(fusefit.load(theirs).read_features(data), samples[0])


def test_sparse_files_stay_sparse(tmp_path):
    (tmp_path / "data").write_text("1.5 1:2 3:4\n2.5 2:1\n0 3:7\n")
    dataset = fusefit.read_dataset(tmp_path / "data")
    assert sparse.issparse(dataset.x) and dataset.x.toarray().tolist() == [[2, 0, 4], [0, 1, 0], [0, 0, 7]]
    assert fusefit.lipschitz(dataset.x, dataset.y).value == pytest.approx(1.5 / np.sqrt(13))


def test_files_of_points_line_up_by_name(tmp_path):
    (tmp_path / "a.csv").write_text("u,v\n1,2\n")
    (tmp_path / "b.csv").write_text("v,u\n6,4\n")
    assert fusefit.hausdorff(*fusefit.read_points(tmp_path / "a.csv", tmp_path / "b.csv")).value == 5
    assert fusefit.read_points() == []


def test_an_array_outlives_its_file(tmp_path):
    np.save(tmp_path / "a.npy", np.ones((20_000, 2)))
    (points,) = fusefit.read_points(tmp_path / "a.npy")
    np.save(tmp_path / "a.npy", np.zeros(1))
    assert points.sum() == 40_000


def test_progress_cancels_and_its_exceptions_pass(samples):
    report = fusefit.fit(*samples, model="mlp", progress=lambda progress: progress.step >= 5).report
    assert report.stop == "cancelled"
    with pytest.raises(fusefit.CancelledError):
        fusefit.fit(*samples, progress=lambda progress: True)
    with pytest.raises(ZeroDivisionError):
        fusefit.fit(*samples, progress=lambda progress: progress.step > 0 and 1 / 0)


def test_surrogate():
    def function(points):
        return np.stack([np.sin(points[:, 0]), points[:, 0] * points[:, 1]], axis=1)

    model, report = fusefit.fit_surrogate(
        function, [0, -1], [2, 1], outputs=2, points=64_000, test_points=256
    )
    assert report.deviation.rms < 0.02
    assert_allclose(model.predict([[1, 0.5]]), [[np.sin(1), 0.5]], atol=0.05)
    rows = np.random.default_rng(0).random((50, 2))
    # The function may call the library itself.
    assert (
        fusefit.fit_surrogate(model.predict, rows=rows, outputs=2, points=640, test_points=64).model.inputs
        == 2
    )
    with pytest.raises(ValueError, match="function: it gave the shape"):
        fusefit.fit_surrogate(function, [0, -1], [2, 1])


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"epoch": 3}, TypeError, "fit: there is no option 'epoch'"),
        ({"hidden": 50}, TypeError, "hidden: expected a list"),
        ({"hidden": [2.5]}, TypeError, "hidden: expected integers"),
        ({"holdout": "0.1"}, TypeError, "holdout: expected a number"),
        ({"holdout": 1}, ValueError, r"holdout: 1 is not in \[0, 1\)"),
        ({"seed": -1}, ValueError, "seed: -1 is out of range"),
        ({"model": "svm"}, ValueError, "model: 'svm' is not one of nntt, mlp, elm, rbf"),
        ({"task": "regresion"}, ValueError, "task: 'regresion' is not one of"),
        ({"progress": 3}, TypeError, "progress: expected a function"),
        ({"y": ["a", None] * 150}, ValueError, "y: row 1 is None"),
        ({"y": pd.Series(["a", np.nan] * 150)}, ValueError, "y: row 1 is nan"),
        ({"y": [1, np.nan] * 150}, ValueError, "y: row 1"),
        ({"y": ["a"] * 300}, ValueError, "y: every row has the same class"),
        ({"y": sparse.eye_array(300)}, ValueError, "y: it must be a dense array"),
        ({"y": [1, 2, 3]}, ValueError, "x has 300 rows, and y has 3"),
    ],
)
def test_refusals(options, error, message, samples):
    with pytest.raises(error, match=message):
        fusefit.fit(**{"x": samples[0], "y": samples[1]} | options)


def test_refusals_of_predict(fitted):
    with pytest.raises(ValueError, match="x: row 0, column 1 is nan"):
        fitted.model.predict([[0, np.nan, 0]])
    with pytest.raises(ValueError, match=r"one row is x\[None\]"):
        fitted.model.predict([0, 1, 0])
