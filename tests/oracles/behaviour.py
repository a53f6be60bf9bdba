"""The behavioural models' negative log-likelihoods at natural values, written out plainly."""

import numpy as np
from scipy import integrate, special, stats


def _cost(values, beta, choice):
    return -special.log_softmax(beta * np.asarray(values, dtype=float))[choice]


def regression(params, x, y, logistic=False, lags=0, autoregressive=False):
    now = x @ params[: x.shape[1]]
    eta = now + sum(params[-1] ** j * np.append([0] * j, now[:-j]) for j in range(1, lags + 1))
    eta = eta + autoregressive * params[-1] * np.append(0, y[:-1])
    if logistic:
        return -stats.bernoulli.logpmf(y, special.expit(eta)).sum()
    return -stats.norm.logpdf(y, eta, np.sqrt(np.mean((y - eta) ** 2))).sum()


def learner(beta, rates, first, choices, outcomes, pairs=None):
    """`rates` has a pair, for gains and losses, for each array of `outcomes`."""
    total = 0.0
    for b, block in enumerate(choices):
        values = dict.fromkeys("ABCD", first)
        for t, choice in enumerate(block):
            offered = list("AB" if pairs is None else pairs[b][t])
            total += _cost([values[o] for o in offered], beta, offered.index(choice))
            errors = [outcome[b][t] - values[choice] for outcome in outcomes]
            values[choice] += sum(r[int(e < 0)] * e for r, e in zip(rates, errors, strict=True))
    return total


def two_step(params, *data, known=None):
    beta1, beta2, alpha1, alpha2, trace, omega, r = params
    q1, q2, total, history = np.zeros(2), np.zeros((2, 2)), 0.0, []
    for a, s, c, reward in zip(*data, strict=True):
        same = sum(first == state for first, state in history)
        other = len(history) - same
        p = known or (0.7 if same > other else 0.3 if same < other else 0.5)
        net = omega * np.array([[p, 1 - p], [1 - p, p]]) @ q2.max(axis=1) + (1 - omega) * q1
        if history:
            net[history[-1][0]] += r
        total += _cost(net, beta1, a) + _cost(q2[s], beta2, c)
        d1, d2 = q2[s, c] - q1[a], reward - q2[s, c]
        q1[a] += alpha1 * (d1 + trace * d2)
        q2[s, c] += alpha2 * d2
        history.append((a, s))
    return total


def ponds(params, choices, observations, n=3):
    total = 0.0
    for guesses, colours in zip(choices, observations, strict=True):
        belief = np.ones(n)
        for guess, colour in zip(guesses, colours, strict=True):
            belief *= np.where(np.arange(n) == colour, params[0], (1 - params[0]) / (n - 1))
            total -= np.log(belief[guess] / belief.sum())
    return total


def prospect(params, gamble, probs, certain, choice):
    """Each outcome weighs w(P(as extreme or more)) − w(P(more extreme)), within its sign."""
    alpha, beta, lam, gamma, mu = params

    def v(x):
        return x**alpha if x >= 0 else -lam * (-x) ** beta

    def w(p):
        p = min(round(p, 12), 1)
        return p**gamma / (p**gamma + (1 - p) ** gamma) ** (1 / gamma)

    total = 0.0
    for xs, ps, sure, took in zip(gamble, probs, certain, choice, strict=True):
        value = 0.0
        for sign in (1, -1):
            so_far = 0.0
            for size, p in sorted(zip(sign * np.array(xs), ps, strict=True), reverse=True):
                if size > 0:
                    value += (w(so_far + p) - w(so_far)) * v(sign * size)
                    so_far += p
        total += _cost([v(sure), value], mu, took)
    return total


def detection(params, is_old, resp_old):
    p_old = stats.norm.sf(params[1], np.where(is_old, 1, -1) * params[0] / 2)
    return -stats.bernoulli.logpmf(resp_old, p_old).sum()


def passage_density(t, v, a, z):
    """At the lower boundary, by the method of images alone."""
    images = z * a + 2 * a * np.arange(-60, 61)
    free = (images * np.exp(-(images**2) / (2 * t))).sum() / np.sqrt(2 * np.pi * t**3)
    return free * np.exp(-v * a * z - v * v * t / 2)


def diffusion(params, rt, choice, upper, lower):
    coefficient, a, t0, z, sv, st, sz = np.append(params, [0, 0, 0])[:7]
    (drifts, weights), total = special.roots_hermitenorm(15), 0.0
    for time, top, v in zip(rt, choice, coefficient * (upper - lower), strict=True):

        def density(start, delay, time=time, top=top, v=v):
            start, vs = (1 - start, -v - sv * drifts) if top else (start, v + sv * drifts)
            return weights @ passage_density(time - delay, vs, a, start) / weights.sum()

        if st:
            box = t0 - st / 2, min(t0 + st / 2, time), z - sz / 2, z + sz / 2
            total -= np.log(integrate.dblquad(density, *box, epsabs=1e-6)[0] / (st * sz))
        else:
            total -= np.log(density(z, t0))
    return total


def discounting(name, params, chose_second, payouts, levels, beneficiary=None):
    total = 0.0
    for (b, t), choice in np.ndenumerate(chose_second):
        k, n = params[int(beneficiary[b])] if name == "ped_par_2k" else params[-1], levels[b]
        worth = {
            "sd_hyp_wk": lambda m, o, k=k, n=n: m + params[0] * o / (1 + k * n),
            "sd_hyp_k": lambda m, o, k=k, n=n: m + o / (1 + k * n),
            "sd_par_k": lambda m, o, k=k, n=n: m + (o > 0) * (o - k * n**2),
            "sd_lin_k": lambda m, o, k=k, n=n: m + (o > 0) * (o - k * n),
            "td_hyp_k": lambda r, k=k, n=n: r / (1 + k * n),
            "prd_hyp_k": lambda r, k=k, n=n: r / (1 + k * (1 - n) / n),
        }.get(name, lambda r, k=k, n=n: r - k * n**2)
        first, second = payouts[b][t]
        values = [worth(*first), worth(*second)] if name[0] == "s" else [first, worth(second)]
        total += _cost(values, 1, int(choice))
    return total


def switching(p, x, y, k=2):
    """A product of matrices, for states that are left evenly."""
    weights, stays = np.reshape(p[:-k], (k, -1)), np.array(p[-k:])
    moves = np.where(np.eye(k), stays[:, None], (1 - stays[:, None]) / (k - 1))
    law = np.linalg.matrix_power(moves, 10_000)[0]
    for row, choice in zip(x, y, strict=True):
        ones = 1 / (1 + np.exp(-weights @ row))
        law = (law * (ones if choice else 1 - ones)) @ moves
    return -np.log(law.sum())
