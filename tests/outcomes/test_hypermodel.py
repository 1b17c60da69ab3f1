"""The network, its training and the search."""

from dataclasses import replace

import numpy as np
import optuna
import pytest
import torch
from numpy.testing import assert_allclose
from scipy.special import softmax

from flowtwin import storage
from flowtwin.outcomes import Settings, hyperband
from flowtwin.outcomes.batches import CaseBatch, gather, isolated
from flowtwin.outcomes.classifier_trainer import Incumbent, TrainedNetwork, TrainingTask, train
from flowtwin.outcomes.encoding import TraceEncoder
from flowtwin.outcomes.hypermodel import HyperModel
from flowtwin.outcomes.hyperparameters import VARIANTS, Dense, Normalisation, Recurrent
from flowtwin.outcomes.space import suggest
from flowtwin.outcomes.temperature import TemperatureScaling
from flowtwin.outcomes.traces import InputSelection

DEEP = (Recurrent(8, dropout=0, normalisation=Normalisation(0.5, 1e-3)), Recurrent(4, dropout=0))


def task_of(log, model):
    traces, codes = InputSelection.of(log).traces(log), log.cases["label"].cat.codes.to_numpy(np.int64)
    encoder = TraceEncoder.learn(traces, VARIANTS[model], {})
    inputs = encoder.encode(traces)
    return TrainingTask(VARIANTS[model], encoder, 2, "weighted_f1", inputs, codes, inputs, codes)


def deep_network(task):
    settings = Settings(dict.fromkeys(task.variant.stacks, DEEP), (Dense(dropout=0),))
    with isolated():
        return HyperModel(task.variant, task.encoder, settings, 2)


@pytest.mark.parametrize("model", VARIANTS)
def test_padding_and_batch_order_do_not_change_a_prediction(clinic_log, model):
    task = task_of(clinic_log, model)
    network, cases = deep_network(task).eval(), np.arange(8)
    assert len(set(np.diff(task.training.bounds)[cases])) > 1
    with torch.no_grad():
        alone = torch.cat([network(gather(task.training, np.array([case]))) for case in cases])
        assert_allclose(network(gather(task.training, cases[::-1])).flip(0), alone, atol=1e-6)
    assert_allclose(network.logits(task.training)[cases], alone, atol=1e-6)


@pytest.mark.parametrize("model", VARIANTS)
def test_padding_stays_out_of_training_and_every_weight_takes_part(clinic_log, model):
    task = task_of(clinic_log, model)
    network, batch = deep_network(task), gather(task.training, np.arange(8))

    def longer(tensor):
        return torch.cat([tensor, torch.zeros_like(tensor)], dim=1)

    logits = network(
        CaseBatch({name: longer(each) for name, each in batch.streams.items()}, longer(batch.present), batch.cases)
    )
    assert_allclose(logits.detach(), network(batch).detach(), atol=1e-5)
    logits.square().sum().backward()
    assert all(weight.grad.any() for weight in network.parameters() if weight.dim() > 1)


def test_calibration_undoes_overconfidence_and_bias():
    chance = np.random.default_rng(0)
    logits = chance.normal(size=(20_000, 3))
    true = softmax(logits, axis=1)
    codes, distorted = (chance.random((len(true), 1)) > true.cumsum(axis=1)).sum(axis=1), 2 * logits + [1, 0, 0]
    assert np.abs(TemperatureScaling.learn(distorted, codes).probabilities(distorted) - true).max() < 0.02


def test_lucky_verdicts_do_not_outweigh_worse_probabilities(clinic_log):
    task, first = (
        task_of(clinic_log, "b"),
        TrainedNetwork(Settings(), {}, TemperatureScaling(1.0, (0.0, 0.0)), 0.80, 0.400),
    )
    lucky, close = replace(first, value=0.9, loss=0.45), replace(first, value=0.81, loss=0.401)
    assert Incumbent(first, first.loss).offered(lucky, task).best is first
    assert Incumbent(first, first.loss).offered(close, task).best is close


def test_the_space_spans_the_papers_table_and_each_optimiser_trains(clinic_log):
    study, task = optuna.create_study(sampler=optuna.samplers.RandomSampler(0)), task_of(clinic_log, "b")
    drawn = [suggest(study.ask(), task.variant, Settings(epochs=1)) for _ in range(200)]
    units = {layer.units for each in drawn for layer in each.stacks["event"]}
    assert (min(units), max(units)) == (16, 512)
    assert {len(each.stacks["event"]) for each in drawn} == {len(each.dense) for each in drawn} == {1, 2, 3}
    assert len({(each.optimiser.method, each.optimiser.schedule) for each in drawn}) == 12
    for method in ("adam", "sgd", "rmsprop"):
        chosen = next(each.optimiser for each in drawn if each.optimiser.method == method)
        settings = Settings(optimiser=replace(chosen, learning_rate=0.01), epochs=3).completed(task.variant)
        untrained = train(task, replace(settings, epochs=0), 0, lambda *_: True)
        assert train(task, settings, 0, lambda *_: True).loss < untrained.loss


@pytest.fixture
def searching(clinic_log, monkeypatch):
    """Searches in which an epoch takes a second on a false clock, and scores by the learning rate."""
    task, now, tried = task_of(clinic_log, "b"), [0.0], []

    def pretend(task, settings, seed, goes_on, deadline):
        if len(tried) == run.interrupted_at:
            raise KeyboardInterrupt
        value, epoch = settings.optimiser.learning_rate, 0
        while epoch < settings.epochs and now[0] < deadline:
            now[0], epoch = now[0] + 1, epoch + 1
            if not goes_on(epoch, value):
                break
        tried.append((settings, epoch))
        return TrainedNetwork(settings, {}, TemperatureScaling(1.0, (0.0, 0.0)), value, 0.3)

    def run(checkpoint, interrupted_at=None):
        tried.clear()
        run.interrupted_at = interrupted_at
        return hyperband.search(task, Settings(epochs=27).completed(task.variant), 5, 0, checkpoint), list(tried)

    monkeypatch.setattr(hyperband, "train", pretend)
    monkeypatch.setattr(hyperband.time, "monotonic", lambda: now[0])
    return run


def test_the_search_starts_with_the_defaults_prunes_by_thirds_and_ends_on_time(searching):
    found, tried = searching(None)
    assert tried[0] == (Settings(epochs=27).completed(VARIANTS["b"]), 27)
    assert {epochs for _, epochs in tried[:-1]} == {3, 9, 27}
    assert found.seconds == 300
    assert found.choice.best.value == max(settings.optimiser.learning_rate for settings, _ in tried)


def test_an_interrupted_search_goes_on_as_if_it_had_not_been(searching, tmp_path):
    whole, every = searching(None)
    with pytest.raises(KeyboardInterrupt):
        searching(tmp_path, interrupted_at=6)
    resumed, rest = searching(tmp_path)
    assert rest == every[6:]
    assert storage.digest(resumed) == storage.digest(whole)
    assert {file.suffix for file in tmp_path.iterdir()} == {".json", ".safetensors"}
