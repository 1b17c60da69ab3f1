"""Do particles earn their place where a hidden severity shows only over several steps?

    python benchmarks/particles.py [--cases 6000] [--seeds 3]

It trains the plain LSTM, the paper's PF-LSTM, and one whose particles are weighted by the likelihood of each duration
and route just observed. Bayes' rule with the true model gives the routing loss that nothing can beat.
"""

import argparse
import time

import numpy as np
import pandas as pd
import torch
from torch.nn import functional

import flowtwin
from flowtwin.policies.neural.durations import DurationScale
from flowtwin.policies.neural.network import Belief, Evidence, PolicyNetwork, _noise, quantile_huber_loss, soft_resample
from flowtwin.policies.neural.trainer import Examples, Schedule, policy_loss, routing_loss, train
from flowtwin.policies.neural.weights import build_network
from flowtwin.progress import silent
from flowtwin.state.steps import encode, learn_encoder

ACTIVITIES = ("Review", "Test", "Treat")
LOG_MINUTES = np.log([12, 20, 33])  # of any step, by severity
SPREAD = 0.6  # of those logs, so that one step tells little
ROUTES = np.array([[0.40, 0.25, 0.10, 0.25], [0.30, 0.35, 0.22, 0.13], [0.20, 0.30, 0.43, 0.07]])  # the last is the end
LAPLACE_SCALE = 0.28  # of the likelihood that a pinball loss stands for: its mean for a standard normal


def department(cases, seed):
    """Its log, and the mean routing loss of the true posterior."""
    rng = np.random.default_rng(seed)
    rows = []
    losses = []
    for case in range(cases):
        severity = rng.integers(3)
        belief = np.full(3, 1 / 3)
        now = 10.0 * case
        rows.append((case, "Arrival", now))
        while True:
            # A policy predicts a step's route before its length is known.
            route = rng.choice(4, p=ROUTES[severity])
            losses.append(-np.log(belief @ ROUTES[:, route]))
            belief = belief * ROUTES[:, route]
            if rows[-1][1] != "Arrival":
                belief *= np.exp(-0.5 * ((np.log(rows[-1][2] - rows[-2][2]) - LOG_MINUTES) / SPREAD) ** 2)
            belief /= belief.sum()
            if route == len(ACTIVITIES):
                break
            now += np.exp(rng.normal(LOG_MINUTES[severity], SPREAD))
            rows.append((case, ACTIVITIES[route], now))
    frame = pd.DataFrame(rows, columns=["case_id", "activity", "timestamp"])
    frame["timestamp"] = pd.Timestamp("2025-01-06") + pd.to_timedelta(frame["timestamp"], unit="m").dt.round("ms")
    return flowtwin.read_log(frame), sum(losses) / (len(rows) + cases)


def by_likelihood(network: PolicyNetwork, batch):
    """Each particle predicts alone, and is then weighted by how likely it found what happened.

    Returns the predictions from the summary, each step's loss under the mixture, and the particles.
    """
    core = network.core
    gates, queries = core.evidence(network.embedding(batch.activity, batch.features))
    columns = (each.split(batch.sizes) for each in (gates, queries, batch.following, batch.scaled))
    belief = core.prior(batch.sizes[0])
    beliefs = []
    mixture_losses = []
    for noise, own_gates, query, following, scaled in zip(_noise(belief, batch.sizes), *columns, strict=True):
        belief = belief.first(len(following))
        moved = Belief(*core.transition(belief, Evidence(own_gates, query), noise.gaussian), belief.weight)
        beliefs.append(moved)
        particles = moved.weight.shape[1]
        alone = Belief(*(part.flatten(0, 1)[:, None] for part in moved[:2]), torch.ones(moved.weight.numel(), 1))
        logits, quantiles = network.heads(core.summary(alone))
        of_route = functional.cross_entropy(
            logits, following.repeat_interleave(particles), reduction="none", ignore_index=-1
        )
        target = scaled.repeat_interleave(particles)
        of_minutes = quantile_huber_loss(quantiles, target.nan_to_num()) * ~target.isnan() / LAPLACE_SCALE
        joint = moved.weight.clamp(min=1e-20).log() - (of_route + of_minutes).view_as(moved.weight)
        mixture_losses.append(-joint.logsumexp(1))
        belief = soft_resample(moved._replace(weight=joint.softmax(1)), core.alpha, noise.uniform)
    every = Belief(*map(torch.cat, zip(*beliefs, strict=True)))
    return network.heads(core.summary(every)), torch.cat(mixture_losses), every


def likelihood_loss(network, batch):
    (logits, quantiles), mixture, _ = by_likelihood(network, batch)
    timing = quantile_huber_loss(quantiles, batch.scaled.nan_to_num()) * ~batch.scaled.isnan()
    return routing_loss(logits, batch) + timing + mixture


@torch.no_grad()
def scores(network, examples, weighted_by_likelihood):
    seen = []
    if hasattr(network.core, "summary"):
        summary = network.core.summary
        network.core.summary = lambda belief: seen.append(belief.hidden) or summary(belief)
    batch = examples.batch(np.arange(examples.cases))
    if weighted_by_likelihood:
        logits, quantiles = by_likelihood(network, batch)[0]
    else:
        logits, quantiles = network(batch.activity, batch.features, batch.sizes)
    timed = ~batch.scaled.isnan()
    return {
        "routing log loss": float(routing_loss(logits, batch).mean()),
        "pinball loss": float(quantile_huber_loss(quantiles[timed], batch.scaled[timed]).mean()),
        "spread within a case": float(seen[-1].std(1).mean()) if seen else np.nan,
        "between cases": float(seen[-1].mean(1).std(0).mean()) if seen else np.nan,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--cases", type=int, default=6000)
    parser.add_argument("--seeds", type=int, default=3)
    args = parser.parse_args()
    torch.set_num_threads(1)
    made = [department(cases, seed) for seed, cases in enumerate((args.cases, 1000, 4000))]
    logs = [as_finished(log) for log, _ in made]
    encoder = learn_encoder(logs[0], logs[0].whole, logs[0].done - logs[0].ready, crowd=False)
    steps = [encode(log, encoder, log.done - log.ready) for log in logs]
    training, validation, test = (Examples.of(each, DurationScale.learn(steps[0]), "cpu") for each in steps)
    forms = {
        "lstm": (flowtwin.LSTM(), policy_loss),
        "pf-lstm": (flowtwin.PFLSTM(), policy_loss),
        "weighted by likelihood": (flowtwin.PFLSTM(), likelihood_loss),
    }
    rows = []
    for name, (settings, loss) in forms.items():
        for seed in range(args.seeds):
            torch.manual_seed(seed)
            network = build_network(settings, len(encoder.activities), len(encoder.names))
            began = time.process_time()
            schedule = Schedule(name, settings.learning_rate, settings.weight_decay, settings.rounds)
            train(network, loss, training, validation, schedule, silent)
            rows.append(
                {"form": name, "seconds": time.process_time() - began} | scores(network, test, loss is likelihood_loss)
            )
    print(pd.DataFrame(rows).groupby("form", sort=False).agg(["mean", "std"]).round(4).T.to_string())
    print(f"The routing log loss of the true posterior: {made[-1][1]:.4f}")


def as_finished(log):
    """Any step may end a visit here, which the reader takes for visits that are cut off."""
    log.cases["finished"] = True
    return log


if __name__ == "__main__":
    main()
