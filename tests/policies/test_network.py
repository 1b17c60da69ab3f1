"""The torch model against the paper, and the compiled step against the torch model."""

import numpy as np
import pytest
import torch

from flowtwin.policies import LSTM, PFLSTM, Observation
from flowtwin.policies.neural import kernel
from flowtwin.policies.neural.durations import LOWER_TAIL, SCORES, UPPER_TAIL
from flowtwin.policies.neural.network import Belief, Noise, Validator, quantile_huber_loss, soft_resample
from flowtwin.policies.neural.weights import build_network

ACTIVITIES, FEATURES, STATIC = 4, 7, 2


def test_the_defaults_are_the_papers():
    settings = PFLSTM()
    assert (settings.particles, settings.mgf_features, settings.alpha, settings.quantiles) == (20, 8, 0.5, 20)


@pytest.mark.parametrize("alpha", [0.0, 0.5, 1.0])
def test_resampling_keeps_the_weighted_mean_on_average(alpha):
    torch.manual_seed(0)
    values, weight = torch.linspace(-1, 1, 20), torch.softmax(torch.linspace(-2, 2, 20)[torch.randperm(20)], 0)
    states = values.expand(20_000, 20)[:, :, None].contiguous()
    resampled = soft_resample(Belief(states, -states, weight.expand(20_000, 20)), alpha, torch.rand(20_000, 1))
    assert (resampled.weight * resampled.hidden[:, :, 0]).sum(1).mean().item() == pytest.approx(
        float(weight @ values), abs=0.002
    )
    assert torch.equal(resampled.cell, -resampled.hidden), "a particle's two states stay together"


def test_a_heavy_particle_gets_as_many_copies_as_the_soft_mix_gives_it():
    weight = torch.tensor([[0.91] + [0.01] * 9]).expand(10_000, 10)
    states = torch.arange(10.0).expand(10_000, 10)[:, :, None].contiguous()
    first = soft_resample(Belief(states, states, weight), 0.5, torch.linspace(0, 0.9999, 10_000)[:, None]).hidden == 0
    assert first.float().mean() == pytest.approx(0.5 * 0.91 + 0.5 / 10, abs=1e-3)


def test_gradients_reach_every_parameter():
    torch.manual_seed(0)
    network = build_network(PFLSTM(), ACTIVITIES, FEATURES)
    logits, quantiles = network(torch.arange(10) % 5, torch.randn(10, FEATURES), [4, 3, 3])
    routing = torch.nn.functional.cross_entropy(logits, torch.arange(10) % 3)
    (routing + quantile_huber_loss(quantiles, torch.randn(10)).mean()).backward()
    for name, parameter in network.named_parameters():
        parts = parameter.grad.chunk(5) if ".from_" in name else [parameter.grad]
        assert all(part.abs().sum() > 0 for part in parts), name


def test_only_a_large_training_batch_has_fewer_particles():
    core = build_network(PFLSTM(), ACTIVITIES, FEATURES).core
    assert core.prior(16).weight.shape == (16, 20)
    assert core.prior(96).weight.shape == (96, 4)
    assert core.eval().prior(96).weight.shape == (96, 20)


@torch.no_grad()
def test_packed_cases_get_the_summaries_of_one_step_after_another(monkeypatch):
    torch.manual_seed(0)
    core = build_network(PFLSTM(embedding=6), ACTIVITIES, FEATURES).core
    sizes = [4, 4, 2, 1]
    packed = torch.randn(sum(sizes), 6)
    noises = [Noise(torch.randn(cases, core.particles, core.hidden), torch.rand(cases, 1)) for cases in sizes]
    monkeypatch.setattr("flowtwin.policies.neural.network._noise", lambda *_: noises)
    belief = core.prior(sizes[0])
    summaries = []
    for observation, noise in zip(packed.split(sizes), noises, strict=True):
        belief = core.step(belief.first(len(observation)), observation, noise)
        summaries.append(core.summary(belief))
    torch.testing.assert_close(core(packed, sizes), torch.cat(summaries))


def test_a_unit_that_has_fallen_silent_can_still_learn():
    torch.manual_seed(0)
    network = build_network(LSTM(), ACTIVITIES, FEATURES)
    silenced = (network.embedding.activity.weight, network.routing.hidden.bias, network.timing.hidden.bias)
    for parameter in silenced:
        parameter.data.fill_(-5.0)
    logits, quantiles = network(torch.arange(5), torch.randn(5, FEATURES), [5])
    (logits[:, 0] + quantiles[:, 0]).sum().backward()
    assert all((parameter.grad != 0).all() for parameter in silenced)


def test_the_summary_is_the_mean_and_the_log_of_the_moment_generating_function():
    core = build_network(PFLSTM(hidden=1, particles=2, mgf_features=1), ACTIVITIES, FEATURES).core
    core.mgf.data.fill_(2.0)
    hidden = torch.tensor([[[0.5], [-1.0]]])
    summary = core.summary(Belief(hidden, hidden, torch.tensor([[0.75, 0.25]])))
    assert summary[0].tolist() == pytest.approx([0.125, np.log(0.75 * np.exp(1) + 0.25 * np.exp(-2))])


def test_the_quantile_huber_loss_of_one_step_worked_by_hand():
    # Levels 1/4, 2/4 and 3/4; residuals 2, 0.004 and -1; threshold 0.01.
    expected = (0.25 * (2 - 0.005) + 0.5 * 0.004**2 / 2 / 0.01 + 0.25 * (1 - 0.005)) / 3
    assert quantile_huber_loss(torch.tensor([[0.0, 1.996, 3.0]]), torch.tensor([2.0])).item() == pytest.approx(expected)


def random_policy(settings, threshold=0.0):
    torch.manual_seed(1)
    network, validator = build_network(settings, ACTIVITIES, FEATURES), Validator(ACTIVITIES, STATIC, 16)
    for parameter in (*network.parameters(), *validator.parameters()):
        parameter.data += 0.2 * torch.randn_like(parameter)
    ones = np.ones(ACTIVITIES + 1)
    arrays = {f"network.{key}": value.numpy() for key, value in network.state_dict().items()}
    arrays |= {f"validator.{key}": value.numpy() for key, value in validator.state_dict().items()}
    arrays |= {
        "scale.unit": 2 * ones,
        "scale.logs": np.outer(ones, 3 + 0.2 * SCORES),
        "scale.longest": 1e9 * ones,
    }
    arrays |= {
        "lower_tail": np.outer(ones, [0, 0, *LOWER_TAIL[::-1]]),
        "upper_tail": np.outer(ones, [0, 0, *UPPER_TAIL]),
    }
    return settings.restore(arrays | {"validator_threshold": np.array([threshold])}), network, validator


def observations(steps=6, cases=3):
    rng = np.random.default_rng(0)
    features = rng.normal(size=(steps, cases, FEATURES)).astype(np.float32)
    activity, seed = rng.integers(ACTIVITIES + 1, size=(steps, cases)), rng.integers(2**53, size=(steps, cases))
    return [Observation(activity[k], features[k], np.arange(cases), seed[k]) for k in range(steps)]


def the_kernels_noise(seeds, core):
    windows = np.array([kernel.GAUSSIAN[seed % kernel.WINDOWS :][: core.particles * core.hidden] for seed in seeds])
    uniform = torch.tensor(seeds // kernel.WINDOWS % 2**20 / 2**20, dtype=torch.float32)
    return Noise(torch.tensor(windows).view(len(seeds), core.particles, core.hidden), uniform[:, None])


@pytest.mark.parametrize(
    "settings", [PFLSTM(), PFLSTM(particles=1, hidden=5, mgf_features=0), PFLSTM(alpha=1.0), LSTM()]
)
@torch.no_grad()
def test_the_compiled_step_equals_the_torch_model(settings):
    policy, network, _ = random_policy(settings)
    memory, core, history = np.zeros((3, policy.memory_size), np.float32), network.core, []
    belief = core.prior(3) if isinstance(settings, PFLSTM) else None
    for observation in observations():
        history.append(network.embedding(torch.tensor(observation.activity), torch.tensor(observation.features)))
        if belief:
            belief = core.step(belief, history[-1], the_kernels_noise(observation.seed, core))
        logits, scaled = network.heads(
            core.summary(belief) if belief else core(torch.cat(history), [3] * len(history))[-3:]
        )
        routes, minutes = policy.predict(observation, memory)
        np.testing.assert_allclose(routes, logits.softmax(1), atol=5e-4)
        inner = minutes[:, len(LOWER_TAIL) : -len(UPPER_TAIL)]
        np.testing.assert_allclose(inner, 2 * torch.expm1(3 + 0.2 * scaled).clamp(min=0), rtol=2e-3, atol=1e-3)


@pytest.mark.parametrize("threshold", [0.15, 0.99])
@torch.no_grad()
def test_the_validator_removes_implausible_routes_but_never_its_own_favourite(threshold):
    (policy, _, validator), free = random_policy(LSTM(), threshold), random_policy(LSTM())[0]
    first = observations()[0]
    plausible = validator(torch.tensor(first.activity), torch.tensor(first.features), [3]).softmax(1).numpy()
    kept = (plausible >= threshold) | (plausible == plausible.max(axis=1, keepdims=True))
    routes, unfiltered = (p.predict(first, np.zeros((3, p.memory_size), np.float32)).routes for p in (policy, free))
    assert not kept.all()
    np.testing.assert_allclose(routes, unfiltered * kept / (unfiltered * kept).sum(axis=1, keepdims=True), atol=1e-5)


def test_clamped_tails_never_leave_the_outer_quantiles():
    policy = random_policy(LSTM(clamp_tails=True))[0]
    minutes = policy.predict(observations()[0], np.zeros((3, policy.memory_size), np.float32)).quantiles
    assert (minutes[:, 0] == minutes[:, len(LOWER_TAIL)]).all()
    assert (minutes[:, -1] == minutes[:, -1 - len(UPPER_TAIL)]).all()
