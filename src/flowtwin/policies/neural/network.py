"""The Unified PF-LSTM of Malekzadeh, Baron and Krass (2026), its twin without particles, and the routing validator.

Sequences are packed: `sizes[k]` cases have a `k`th step, longest case first, so no work is spent on padding.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import PackedSequence

from flowtwin.policies.neural.primitives import LEAK, MGF_LIMIT

HUBER_THRESHOLD = 0.01  # small against the unit spread of the target, or the quantiles shrink to the centre
# Over all cases of a training batch. So many average out the noise as well as more do, and fewer save little time.
BATCH_PARTICLES = 384


class Belief(NamedTuple):
    """Weighted hypotheses about each case. States are (cases, particles, hidden); weights sum to 1."""

    hidden: Tensor
    cell: Tensor
    weight: Tensor

    def first(self, cases: int) -> "Belief":
        if cases == len(self.weight):
            return self  # A slice would cost a copy of every gradient.
        return Belief(self.hidden[:cases], self.cell[:cases], self.weight[:cases])


class Evidence(NamedTuple):
    """What an observation tells all of a case's particles alike."""

    gates: Tensor  # (cases, 1, 5 * hidden)
    query: Tensor  # (cases, 1, hidden)


class Noise(NamedTuple):
    gaussian: Tensor  # (cases, particles, hidden)
    uniform: Tensor  # (cases, 1)


def soft_resample(belief: Belief, alpha: float, uniform: Tensor) -> Belief:
    """Draw ancestors from a mix of the weights and the uniform distribution, and correct the weights for the mix."""
    cases, particles = belief.weight.shape
    proposal = alpha * belief.weight + (1 - alpha) / particles
    # Evenly spaced points with one random offset draw each ancestor as often as independent ones do, with less noise.
    points = (uniform + torch.arange(particles, device=uniform.device)) / particles
    ancestor = torch.searchsorted(proposal.detach().cumsum(1), points).clamp(max=particles - 1)
    weight = (belief.weight / proposal).gather(1, ancestor)
    rows = (ancestor + particles * torch.arange(cases, device=uniform.device)[:, None]).flatten()
    hidden, cell = (state.flatten(0, 1).index_select(0, rows).view_as(state) for state in belief[:2])
    return Belief(hidden, cell, weight / weight.sum(1, keepdim=True))


class ParticleFilter(nn.Module):
    """The PF-LSTM cell, and the summary of its belief."""

    def __init__(self, inputs: int, hidden: int, particles: int, mgf_features: int, alpha: float) -> None:
        super().__init__()
        self.hidden = hidden
        self.particles = particles
        self.alpha = alpha
        self.outputs = hidden + mgf_features
        # The five parts are the input gate, forget gate, candidate, output gate and the spread of the noise.
        self.from_input = nn.Linear(inputs, 5 * hidden)
        self.from_state = nn.Linear(hidden, 5 * hidden, bias=False)
        self.query = nn.Linear(inputs, hidden)
        self.mgf = nn.Parameter(torch.randn(mgf_features, hidden) / hidden**0.5)
        nn.init.constant_(self.from_input.bias[hidden : 2 * hidden], 1.0)
        nn.init.constant_(self.from_input.bias[4 * hidden :], -2.0)

    def prior(self, cases: int) -> Belief:
        """No parameter depends on the number of particles, so in training mode a large batch takes fewer a case."""
        particles = self.particles
        if self.training:
            particles = min(particles, math.ceil(BATCH_PARTICLES / cases))
        state = self.mgf.new_zeros(cases, particles, self.hidden)
        return Belief(state, state, self.mgf.new_full((cases, particles), 1 / particles))

    def step(self, belief: Belief, observation: Tensor, noise: Noise) -> Belief:
        """Advance the particles by one event."""
        return self.update(belief, self.evidence(observation), noise)

    def evidence(self, observation: Tensor) -> Evidence:
        return Evidence(self.from_input(observation)[:, None], self.query(observation)[:, None])

    def update(self, belief: Belief, evidence: Evidence, noise: Noise) -> Belief:
        """Move the particles, weigh them by how well they fit the observation, and resample them."""
        hidden, cell = self.transition(belief, evidence, noise.gaussian)
        log_prior = belief.weight.clamp(min=1e-20).log()
        log_score = (hidden * evidence.query).sum(2)
        weight = torch.softmax(log_prior + log_score, dim=1)
        return soft_resample(Belief(hidden, cell, weight), self.alpha, noise.uniform)

    def transition(self, belief: Belief, evidence: Evidence, gaussian: Tensor) -> tuple[Tensor, Tensor]:
        """An LSTM step whose candidate is noisy, by an amount that the particle and the observation decide."""
        gates = self.from_state(belief.hidden) + evidence.gates
        # One sigmoid of all five parts is cheaper than four of one part each.
        keep_new, keep_old, _, show, spread = gates.sigmoid().chunk(5, dim=2)
        centre = gates[:, :, 2 * self.hidden : 3 * self.hidden]
        candidate = torch.addcmul(centre, spread, gaussian).tanh()
        cell = torch.addcmul(keep_old * belief.cell, keep_new, candidate)
        return show * cell.tanh(), cell

    def summary(self, belief: Belief) -> Tensor:
        """The weighted mean of the particles, and the log of their moment-generating function at learned points.

        The function itself grows to 50 times the size of the mean, and then drowns it in the heads.
        """
        weight = belief.weight[:, :, None]
        moments = functional.linear(belief.hidden, self.mgf).clamp(-MGF_LIMIT, MGF_LIMIT).exp()
        return torch.cat([(weight * belief.hidden).sum(1), (weight * moments).sum(1).log()], dim=1)

    def forward(self, observations: Tensor, sizes: list[int]) -> Tensor:
        """Only the update runs once for each position, since the cost of training is mostly that of torch's calls."""
        gates, queries = self.evidence(observations)
        evidence_by_position = map(Evidence, gates.split(sizes), queries.split(sizes))
        belief = self.prior(sizes[0])
        beliefs = []
        for evidence, noise in zip(evidence_by_position, _noise(belief, sizes), strict=True):
            belief = self.update(belief.first(len(evidence.gates)), evidence, noise)
            beliefs.append(belief)
        return self.summary(Belief(*map(torch.cat, zip(*beliefs, strict=True))))


def _noise(prior: Belief, sizes: list[int]) -> Iterator[Noise]:
    """Overlapping windows of one draw are far cheaper than a draw for each position, and as good for the gradient."""
    most_cases, particles, hidden = prior.hidden.shape
    device = prior.hidden.device
    gaussian = torch.randn(most_cases + len(sizes), particles, hidden, device=device)
    for position, cases in enumerate(sizes):
        yield Noise(gaussian[position : position + cases], torch.rand(cases, 1, device=device))


class PlainLSTM(nn.Module):
    """One deterministic state in place of the particles."""

    def __init__(self, inputs: int, hidden: int) -> None:
        super().__init__()
        self.outputs = hidden
        self.lstm = nn.LSTM(inputs, hidden)

    def forward(self, observations: Tensor, sizes: list[int]) -> Tensor:
        return self.lstm(PackedSequence(observations, torch.tensor(sizes)))[0].data


class Embedding(nn.Module):
    """An activity and its features as one vector."""

    def __init__(self, activities: int, features: int, width: int) -> None:
        super().__init__()
        self.activity = nn.Embedding(activities + 1, width)
        # Small at first, so that a feature gains its influence from the data and not from chance.
        self.features = nn.Parameter(0.03 * torch.randn(features, width))
        nn.init.normal_(self.activity.weight, std=0.7)

    def forward(self, activity: Tensor, features: Tensor) -> Tensor:
        return functional.leaky_relu(self.activity(activity) + features @ self.features, LEAK)


class Head(nn.Module):
    """Two layers, from the summary of the history to a prediction."""

    def __init__(self, inputs: int, width: int, outputs: int) -> None:
        super().__init__()
        self.hidden = nn.Linear(inputs, width)
        self.output = nn.Linear(width, outputs)

    def forward(self, summary: Tensor) -> Tensor:
        return self.output(functional.leaky_relu(self.hidden(summary), LEAK))


class PolicyNetwork(nn.Module):
    """A recurrent core, whose summary of the history feeds a routing head and a timing head."""

    def __init__(self, embedding: Embedding, core: ParticleFilter | PlainLSTM, head: int, quantiles: int) -> None:
        super().__init__()
        self.embedding = embedding
        self.core = core
        routes = embedding.activity.num_embeddings
        self.routing = Head(core.outputs, head, routes)
        self.timing = Head(core.outputs, head, quantiles)
        normal = torch.special.ndtri(quantile_levels(quantiles))
        self.timing.output.bias.data = torch.cat([normal[:1], normal.diff().expm1().log()])
        self.timing.output.weight.data *= 0.1

    def forward(self, activity: Tensor, features: Tensor, sizes: list[int]) -> tuple[Tensor, Tensor]:
        return self.heads(self.core(self.embedding(activity, features), sizes))

    def heads(self, summary: Tensor) -> tuple[Tensor, Tensor]:
        """The logits of the next activity, and quantiles of the scaled duration that cannot cross."""
        timing = self.timing(summary)
        return self.routing(summary), torch.cat([timing[:, :1], functional.softplus(timing[:, 1:])], dim=1).cumsum(1)


class Validator(nn.Module):
    """Predicts the next activity from the activities so far and the attributes: never from times or the crowd."""

    def __init__(self, activities: int, static: int, hidden: int) -> None:
        super().__init__()
        self.static = static
        self.embedding = Embedding(activities, static, hidden)
        self.core = PlainLSTM(hidden, hidden)
        self.routing = nn.Linear(hidden, activities + 1)

    def forward(self, activity: Tensor, features: Tensor, sizes: list[int]) -> Tensor:
        attributes = features[:, features.shape[1] - self.static :]
        return self.routing(self.core(self.embedding(activity, attributes), sizes))


def quantile_levels(count: int) -> Tensor:
    return torch.arange(1, count + 1) / (count + 1)


def quantile_huber_loss(quantiles: Tensor, target: Tensor) -> Tensor:
    """The loss of each step, averaged over its quantiles."""
    levels = quantile_levels(quantiles.shape[1]).to(quantiles.device)
    targets = target[:, None].expand_as(quantiles)
    huber = functional.smooth_l1_loss(quantiles, targets, reduction="none", beta=HUBER_THRESHOLD)
    return (torch.where(targets < quantiles, 1 - levels, levels) * huber).mean(1)
