"""One step of the networks in `network.py`, compiled. Tests hold it to the torch model.

Each case is computed alone, with products of a fixed shape, so its result cannot depend on the rest of the batch.
A layer is a matrix with a row for each input and the bias as its last row.
"""

import numpy as np
from numba import njit

from flowtwin.arrays import Floats, Ints
from flowtwin.policies.neural.durations import GAP_FLOOR

# A step reads its noise from a window of this table, which costs nothing and stays in the processor's cache.
WINDOWS = 1 << 15
GAUSSIAN = np.random.default_rng(0).standard_normal(2 * WINDOWS, dtype=np.float32)
MGF_LIMIT = np.float32(8.0)
ZERO, HALF, ONE = np.float32(0.0), np.float32(0.5), np.float32(1.0)

compiled = njit(cache=True, fastmath=True, error_model="numpy")


@compiled
def tanh(x: np.float32) -> np.float32:
    """Lambert's continued fraction, to 1e-5. Unlike the C library's, it runs on the vector units."""
    x = min(max(x, np.float32(-6.3)), np.float32(6.3))
    s = x * x
    above = np.float32(34459425) + s * (np.float32(4729725) + s * (np.float32(135135) + s * (np.float32(990) + s)))
    below = np.float32(945945) + s * (np.float32(13860) + s * np.float32(45))
    return x * above / (np.float32(34459425) + s * (np.float32(16216200) + s * below))


@compiled
def sigmoid(x: np.float32) -> np.float32:
    return HALF + HALF * tanh(HALF * x)


@compiled
def exp(x: np.float32) -> np.float32:
    """The 32nd power of a short series, to 1e-5 relative between -20 and 20."""
    y = max(x, np.float32(-30.0)) * np.float32(1 / 32)
    series = ONE
    for order in (8, 7, 6, 5, 4, 3, 2, 1):
        series = ONE + series * y * np.float32(1 / order)
    for _ in range(5):
        series *= series
    return series


@compiled
def accumulate(inputs: Floats, weights: Floats, out: Floats) -> None:
    """Add `inputs @ weights` to `out`, four inputs at a pass."""
    whole = len(inputs) - len(inputs) % 4
    for i in range(0, whole, 4):
        a, b, c, d = inputs[i], inputs[i + 1], inputs[i + 2], inputs[i + 3]
        for j in range(len(out)):
            out[j] += a * weights[i, j] + b * weights[i + 1, j] + c * weights[i + 2, j] + d * weights[i + 3, j]
    for i in range(whole, len(inputs)):
        a = inputs[i]
        for j in range(len(out)):
            out[j] += a * weights[i, j]


@compiled
def copy(source: Floats, out: Floats) -> None:
    for j in range(len(out)):
        out[j] = source[j]


@compiled
def linear(inputs: Floats, layer: Floats, out: Floats) -> None:
    copy(layer[len(inputs)], out)
    accumulate(inputs, layer, out)


@compiled
def relu(values: Floats) -> None:
    for j in range(len(values)):
        values[j] = max(values[j], ZERO)


@compiled
def softmax(values: Floats) -> None:
    top, total = values[0], ZERO
    for j in range(len(values)):
        top = max(top, values[j])
    for j in range(len(values)):
        values[j] = exp(values[j] - top)
        total += values[j]
    for j in range(len(values)):
        values[j] /= total


@compiled
def embed(activity_row: Floats, features: Floats, weights: Floats, out: Floats) -> None:
    copy(activity_row, out)
    accumulate(features, weights, out)
    relu(out)


@compiled
def lstm_step(gates: Floats, from_state: Floats, state: Floats) -> None:
    """`gates` holds the input's part on entry. `state` is the hidden state, then the cell."""
    size = len(from_state)
    hidden, cell = state[:size], state[size : 2 * size]
    accumulate(hidden, from_state, gates)
    keep_new, keep_old, candidate, show = gates[:size], gates[size:], gates[2 * size :], gates[3 * size :]
    for j in range(size):
        cell[j] = sigmoid(keep_old[j]) * cell[j] + sigmoid(keep_new[j]) * tanh(candidate[j])
    for j in range(size):
        hidden[j] = sigmoid(show[j]) * tanh(cell[j])


@compiled
def transition(gates: Floats, old_cell: Floats, gaussian: Floats, hidden: Floats, cell: Floats) -> None:
    """Move all particles at once. Each of the five rows of `gates`, and each state, is (hidden, particles), flat."""
    keep_new, keep_old, candidate, show, spread = gates[0], gates[1], gates[2], gates[3], gates[4]
    for j in range(len(cell)):
        cell[j] = tanh(candidate[j] + sigmoid(spread[j]) * gaussian[j])
    for j in range(len(cell)):
        cell[j] = sigmoid(keep_old[j]) * old_cell[j] + sigmoid(keep_new[j]) * cell[j]
    for j in range(len(cell)):
        hidden[j] = sigmoid(show[j]) * tanh(cell[j])


@compiled
def resample(posterior: Floats, alpha: np.float32, uniform: np.float32, ancestor: Ints, weight: Floats) -> None:
    particles = len(posterior)
    floor = (ONE - alpha) / np.float32(particles)
    source, reached, total = 0, alpha * posterior[0] + floor, ZERO
    for p in range(particles):
        while source < particles - 1 and reached < (uniform + np.float32(p)) / np.float32(particles):
            source += 1
            reached += alpha * posterior[source] + floor
        ancestor[p] = source
        weight[p] = posterior[source] / (alpha * posterior[source] + floor)
        total += weight[p]
    for p in range(particles):
        weight[p] /= total


@compiled
def summarise(
    activity: Ints,
    features: Floats,
    slot: Ints,
    seed: Ints,
    memory: Floats,
    core_at: int,
    gaussian: Floats,
    by_activity: Floats,
    by_feature: Floats,
    from_input: Floats,
    from_state: Floats,
    query_layer: Floats,
    mgf: Floats,
    particles: int,
    alpha: np.float32,
) -> Floats:
    """Advance each case's belief by one event, and return its summary."""
    size, moments = len(from_state), mgf.shape[1]
    width = particles * size
    summary = np.zeros((len(activity), size + moments), dtype=np.float32)
    observation, shared = np.empty(by_feature.shape[1], np.float32), np.empty(from_input.shape[1], np.float32)
    product, gates = np.empty((particles, 5 * size), np.float32), np.empty((5, width), np.float32)
    hidden, cell = np.empty((particles, size), np.float32), np.empty((particles, size), np.float32)
    query, posterior = np.empty(size, np.float32), np.empty(particles, np.float32)
    ancestor, exponents = np.empty(particles, np.int64), np.empty((particles, moments), np.float32)
    for row in range(len(activity)):
        state, out = memory[slot[row], core_at:], summary[row]
        embed(by_activity[activity[row]], features[row], by_feature, observation)
        linear(observation, from_input, shared)
        if particles == 0:
            lstm_step(shared, from_state, state)
            copy(state, out)
            continue
        old_hidden, old_cell = state[:width].reshape(particles, size), state[width : 2 * width].reshape(particles, size)
        weight = state[2 * width :]
        np.dot(old_hidden, from_state, product)
        by_gate(product, shared, gates)
        transition(
            gates, old_cell.reshape(width), gaussian[seed[row] % WINDOWS :], hidden.reshape(width), cell.reshape(width)
        )
        linear(observation, query_layer, query)
        reweigh(weight, hidden, query, posterior)
        resample(posterior, alpha, np.float32(seed[row] // WINDOWS % 2**20) / np.float32(2**20), ancestor, weight)
        for p in range(particles):
            for j in range(size):
                old_hidden[p, j] = hidden[ancestor[p], j]
            for j in range(size):
                old_cell[p, j] = cell[ancestor[p], j]
        accumulate(weight, old_hidden, out[:size])
        if moments:
            np.dot(old_hidden, mgf, exponents)
            flat = exponents.reshape(particles * moments)
            for j in range(len(flat)):
                flat[j] = exp(min(max(flat[j], -MGF_LIMIT), MGF_LIMIT))
            accumulate(weight, exponents, out[size:])
    return summary


@compiled
def by_gate(product: Floats, shared: Floats, gates: Floats) -> None:
    """Add the input's part, which all particles share, and give each gate a row."""
    size = len(shared) // 5
    for gate in range(5):
        part = shared[gate * size : (gate + 1) * size]
        for p in range(len(product)):
            source, out = product[p, gate * size :], gates[gate, p * size :]
            for j in range(size):
                out[j] = source[j] + part[j]


@compiled
def reweigh(weight: Floats, hidden: Floats, query: Floats, posterior: Floats) -> None:
    """A case that has just arrived has weights of zero, which the floor makes equal."""
    for p in range(len(weight)):
        score = ZERO
        for j in range(len(query)):
            score += hidden[p, j] * query[j]
        posterior[p] = score + np.log(max(weight[p], np.float32(1e-20)))
    softmax(posterior)


@compiled
def routes(summary: Floats, first: Floats, second: Floats) -> Floats:
    chances, inner = np.empty((len(summary), second.shape[1]), np.float32), np.empty(first.shape[1], np.float32)
    for row in range(len(summary)):
        linear(summary[row], first, inner)
        relu(inner)
        linear(inner, second, chances[row])
        softmax(chances[row])
    return chances


@compiled
def validate(
    chances: Floats,
    activity: Ints,
    features: Floats,
    slot: Ints,
    memory: Floats,
    by_activity: Floats,
    by_feature: Floats,
    from_input: Floats,
    from_state: Floats,
    routing: Floats,
    threshold: np.float32,
) -> None:
    """Remove the routes that the validator finds implausible. Its own favourite always stays."""
    observation, gates = np.empty(by_feature.shape[1], np.float32), np.empty(from_input.shape[1], np.float32)
    plausible = np.empty(routing.shape[1], np.float32)
    for row in range(len(activity)):
        state, out = memory[slot[row]], chances[row]
        embed(by_activity[activity[row]], features[row, features.shape[1] - len(by_feature) :], by_feature, observation)
        linear(observation, from_input, gates)
        lstm_step(gates, from_state, state)
        linear(state[: len(from_state)], routing, plausible)
        softmax(plausible)
        least, total = min(threshold, plausible.max()), ZERO
        for j in range(len(out)):
            out[j] = out[j] if plausible[j] >= least else ZERO
            total += out[j]
        for j in range(len(out)):
            out[j] /= total


@compiled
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
    below, count, above = lower.shape[1] - 2, second.shape[1], upper.shape[1] - 2
    minutes = np.zeros((len(summary), below + count + above), np.float32)
    inner = np.empty(first.shape[1], np.float32)
    for row in range(len(summary)):
        a, out = activity[row], minutes[row]
        unit, centre, spread, longest = scale[a, 0], scale[a, 1], scale[a, 2], scale[a, 3]
        if longest == 0:
            continue
        head = out[below : below + count]
        linear(summary[row], first, inner)
        relu(inner)
        linear(inner, second, head)
        for j in range(1, count):
            head[j] = head[j - 1] + max(head[j], ZERO) + np.log(ONE + exp(-abs(head[j])))
        low, high = head[0], head[count - 1]
        length = exp(lower[a, 0] * low + lower[a, 1] * np.log(head[inward] - low + np.float32(GAP_FLOOR)))
        for j in range(below):
            out[j] = low - lower[a, 2 + j] * length
        length = exp(upper[a, 0] * high + upper[a, 1] * np.log(high - head[count - 1 - inward] + np.float32(GAP_FLOOR)))
        for j in range(above):
            out[below + count + j] = high + upper[a, 2 + j] * length
        for j in range(len(out)):
            out[j] = min(max(unit * (exp(min(centre + spread * out[j], np.float32(30.0))) - ONE), ZERO), longest)
    return minutes
