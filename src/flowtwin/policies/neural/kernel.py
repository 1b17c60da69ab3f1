"""One step of the networks in `network.py`, compiled. Tests hold it to the torch model.

A case's result never depends on the rest of the batch: products have a fixed shape, and no loop whose arithmetic the
compiler may rearrange runs across cases.
"""

import numpy as np

from flowtwin.arrays import Floats, Ints
from flowtwin.policies.neural.durations import GAP_FLOOR, SCORE_STEP
from flowtwin.policies.neural.primitives import (
    MGF_LIMIT,
    ONE,
    ZERO,
    blocks,
    exp,
    fast_math,
    leaky_relu,
    linear,
    product,
    sigmoid,
    softmax,
    softplus,
    tanh,
)

# A step reads its noise from a window of this table, which costs nothing and stays in the processor's cache.
WINDOWS = 1 << 15
GAUSSIAN = np.random.default_rng(0).standard_normal(2 * WINDOWS, dtype=np.float32)
UNIFORMS = 2**20  # The part of a seed that does not choose the window gives one of so many uniform draws.
FILTER_GATES = 5  # an LSTM's four, and the spread of the noise
MOST_LOG_MINUTES = 30.0  # keeps the exponential finite


@fast_math
def embed(activity: Ints, features: Floats, by_activity: Floats, by_feature: Floats) -> Floats:
    """From as many of the last features as `by_feature` has rows."""
    count = len(by_feature)
    inputs = blocks(len(activity), len(by_feature))
    for row in range(len(activity)):
        for j in range(count):
            inputs[row, j] = features[row, features.shape[1] - count + j]
    out = product(inputs, by_feature) if count else blocks(len(activity), by_activity.shape[1])
    for row in range(len(activity)):
        for j in range(out.shape[1]):
            out[row, j] += by_activity[activity[row], j]
    return leaky_relu(out)


@fast_math
def lstm(observation: Floats, slot: Ints, memory: Floats, at: int, from_input: Floats, from_state: Floats) -> Floats:
    """The new hidden states. A case's hidden state and cell lie in its row of memory, from column `at`."""
    size = len(from_state)
    hidden = blocks(len(slot), len(from_state))
    for row in range(len(slot)):
        for j in range(size):
            hidden[row, j] = memory[slot[row], at + j]
    gates = linear(observation, from_input)
    recurrent = product(hidden, from_state)
    for row in range(len(slot)):
        own = gates[row]
        state = memory[slot[row], at:]
        cell = memory[slot[row], at + size :]
        for j in range(4 * size):
            # The candidate's gate is a tanh, and tanh x = 2 sigmoid 2x - 1.
            is_candidate = 2 * size <= j < 3 * size
            gain = np.float32(2 if is_candidate else 1)
            own[j] = sigmoid((own[j] + recurrent[row, j]) * gain)
        keep_old = own[size:]
        candidate = own[2 * size :]
        show = own[3 * size :]
        for j in range(size):
            new = candidate[j] + candidate[j] - ONE
            cell[j] = keep_old[j] * cell[j] + own[j] * new
        for j in range(size):
            state[j] = hidden[row, j] = show[j] * tanh(cell[j])
    return hidden


@fast_math
def particle_filter(
    observation: Floats,
    slot: Ints,
    seed: Ints,
    memory: Floats,
    at: int,
    gaussian: Floats,
    from_input: Floats,
    from_state: Floats,
    query_layer: Floats,
    mgf: Floats,
    particles: int,
    alpha: np.float32,
) -> Floats:
    """Advance each case's belief by one event, and return its summary. `from_state` has a matrix for each gate."""
    size, moments = mgf.shape
    width = particles * size
    summary = blocks(len(slot), size + moments)
    shared = linear(observation, from_input)
    query = linear(observation, query_layer)
    gates = np.empty((FILTER_GATES, particles, size), np.float32)
    moved = np.empty((2, particles, size), np.float32)
    posterior = np.empty((1, particles), np.float32)
    ancestor = np.empty(particles, np.int64)
    exponents = np.empty((particles, moments), np.float32)
    for row in range(len(slot)):
        own = memory[slot[row], at:]
        state = own[: 2 * width].reshape(2, particles, size)
        weight = own[2 * width :]
        for gate in range(FILTER_GATES):
            np.dot(state[0], from_state[gate], gates[gate])
            _add_to_each(gates[gate], shared[row, gate * size :])
        noise = gaussian[seed[row] % WINDOWS :]
        uniform = np.float32(seed[row] // WINDOWS % UNIFORMS / UNIFORMS)
        _transition(gates.reshape(FILTER_GATES, width), own[width:], noise, moved.reshape(2, width))
        _reweigh(weight, moved[0], query[row], posterior)
        _resample(posterior[0], alpha, uniform, ancestor, weight)
        for part in range(2):
            for p in range(particles):
                for j in range(size):
                    state[part, p, j] = moved[part, ancestor[p], j]
        _weighted_sum(weight, state[0], summary[row])
        if moments:
            flat = np.dot(state[0], mgf, exponents).reshape(exponents.size)
            for j in range(len(flat)):
                exponent = max(flat[j], np.float32(-MGF_LIMIT))
                flat[j] = exp(min(exponent, np.float32(MGF_LIMIT)))
            _weighted_sum(weight, exponents, summary[row, size:])
            for j in range(size, size + moments):
                summary[row, j] = np.log(summary[row, j])
    return summary


@fast_math
def _add_to_each(gate: Floats, shared: Floats) -> None:
    for p in range(gate.shape[0]):
        for j in range(gate.shape[1]):
            gate[p, j] += shared[j]


@fast_math
def _transition(gates: Floats, old_cell: Floats, gaussian: Floats, moved: Floats) -> None:
    keep_new = gates[0]
    keep_old = gates[1]
    candidate = gates[2]
    show = gates[3]
    spread = gates[4]
    hidden = moved[0]
    cell = moved[1]
    for j in range(len(cell)):
        cell[j] = tanh(candidate[j] + sigmoid(spread[j]) * gaussian[j])
    for j in range(len(cell)):
        kept = sigmoid(keep_old[j]) * old_cell[j]
        cell[j] = kept + sigmoid(keep_new[j]) * cell[j]
    for j in range(len(cell)):
        hidden[j] = sigmoid(show[j]) * tanh(cell[j])


@fast_math
def _reweigh(weight: Floats, hidden: Floats, query: Floats, posterior: Floats) -> None:
    """A case that has just arrived has weights of zero, which the floor makes equal."""
    for p in range(len(weight)):
        score = ZERO
        for j in range(len(query)):
            score += hidden[p, j] * query[j]
        posterior[0, p] = score
    softmax(posterior, 1)
    total = 0.0
    for p in range(len(weight)):
        posterior[0, p] *= max(weight[p], np.float32(1e-20))
        total += posterior[0, p]
    for p in range(len(weight)):
        posterior[0, p] /= total


@fast_math
def _resample(posterior: Floats, alpha: np.float32, uniform: np.float32, ancestor: Ints, weight: Floats) -> None:
    particles = len(posterior)
    floor = (ONE - alpha) / np.float32(particles)
    source = 0
    reached = alpha * posterior[0] + floor
    total = ZERO
    for p in range(particles):
        while source < particles - 1 and reached < (uniform + np.float32(p)) / np.float32(particles):
            source += 1
            reached += alpha * posterior[source] + floor
        ancestor[p] = source
        weight[p] = posterior[source] / (alpha * posterior[source] + floor)
        total += weight[p]
    for p in range(particles):
        weight[p] /= total


@fast_math
def _weighted_sum(weight: Floats, values: Floats, out: Floats) -> None:
    for p in range(len(weight)):
        share = weight[p]
        for j in range(values.shape[1]):
            out[j] += share * values[p, j]


@fast_math
def routes(summary: Floats, cases: int, first: Floats, second: Floats) -> Floats:
    return softmax(linear(leaky_relu(linear(summary, first)), second), cases)[:cases]


@fast_math
def validate(chances: Floats, hidden: Floats, routing: Floats, threshold: np.float32) -> None:
    """Remove the routes that the validator finds implausible. Its own favourite always stays."""
    plausible = softmax(linear(hidden, routing), len(chances))
    for row in range(len(chances)):
        top = ZERO
        total = ZERO
        for j in range(chances.shape[1]):
            top = max(top, plausible[row, j])
        for j in range(chances.shape[1]):
            allowed = plausible[row, j] >= min(threshold, top)
            chances[row, j] = chances[row, j] if allowed else ZERO
            total += chances[row, j]
        for j in range(chances.shape[1]):
            chances[row, j] /= total


@fast_math
def _tail_unit(outer_power: np.float32, gap_power: np.float32, outer: np.float32, gap: np.float32) -> np.float32:
    """As `learn_tails` defines it."""
    return exp(outer_power * outer + gap_power * np.log(gap))


@fast_math
def quantiles(
    summary: Floats,
    activity: Ints,
    first: Floats,
    second: Floats,
    lower: Floats,
    upper: Floats,
    inward: int,
    scale: Floats,
) -> Floats:
    """Minutes at every level: the lower tail, the timing head's quantiles and the upper tail."""
    below = lower.shape[1] - 2
    count = second.shape[1]
    above = upper.shape[1] - 2
    raw = linear(leaky_relu(linear(summary, first)), second)
    minutes = np.zeros((len(activity), below + count + above), np.float32)
    for row, a in enumerate(activity):
        unit = scale[a, 0]
        longest = scale[a, 1]
        logs = scale[a, 2:]
        if longest == 0:
            continue
        out = minutes[row]
        head = minutes[row, below:]
        for j in range(count):
            head[j] = softplus(raw[row, j])
        head[0] = raw[row, 0]
        for j in range(1, count):
            head[j] += head[j - 1]
        low = head[0]
        high = head[count - 1]
        gap = head[inward] - low + np.float32(GAP_FLOOR)
        length = _tail_unit(lower[a, 0], lower[a, 1], low, gap)
        for j in range(below):
            out[j] = low - lower[a, 2 + j] * length
        gap = high - head[count - 1 - inward] + np.float32(GAP_FLOOR)
        length = _tail_unit(upper[a, 0], upper[a, 1], high, gap)
        for j in range(above):
            head[count + j] = high + upper[a, 2 + j] * length
        for j in range(len(out)):
            place = out[j] / np.float32(SCORE_STEP) + np.float32(len(logs) // 2)
            entry = min(max(int(place), 0), len(logs) - 2)
            between = logs[entry] + (place - np.float32(entry)) * (logs[entry + 1] - logs[entry])
            logged = min(between, np.float32(MOST_LOG_MINUTES))
            unbounded = unit * (exp(logged) - ONE)
            out[j] = min(max(unbounded, ZERO), longest)
        for j in range(1, len(out)):
            out[j] = max(out[j], out[j - 1])  # Rounding must not make quantiles cross.
    return minutes
