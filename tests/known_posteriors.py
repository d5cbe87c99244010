"""Draws posteriors with known answers: families that are shifted, scaled, mixed and truncated.

The answers come from mpmath, by each family's own cdf and partial moments. Run this file to try many:

    python tests/known_posteriors.py 2000
"""

import sys
from collections import Counter
from functools import cache
from typing import NamedTuple

import numpy as np
from mpmath import mp, mpf

import bayeskit as bk

DIGITS = 60
# Only one part of a mixture can be re-centred, so past this shape its terms cancel and it is refused.
LARGEST_MIXED_SHAPE = 3e3
LEVELS = (0.025, 0.5, 0.975)


def _gamma_mass(a, lo, hi):
    def below(x):
        return mp.exp(a * mp.log(x) - x - mp.loggamma(a + 1)) * mp.hyp1f1(1, a + 1, x, maxterms=10**7)

    def above(x):
        if x > a + 6 * mp.sqrt(a) + 10:
            return mp.gammainc(a, x, regularized=True) if a < 1e3 or x == mp.inf else _far_gamma_tail(a, x)
        return 1 - below(x)

    return below(hi) - below(lo) if hi < a else above(lo) - above(hi)


def _far_gamma_tail(a, x):
    """Legendre's continued fraction."""
    rest = 0
    for k in range(600, 0, -1):
        rest = k * (a - k) / (x - a + 2 * k + 1 + rest)
    return mp.exp(a * mp.log(x) - x - mp.loggamma(a)) / (x - a + 1 + rest)


def _normal(k, a, b, lo, hi):
    edge = [mp.npdf(z) * z ** (k - 1) if k and mp.isfinite(z) else 0 for z in (lo, hi)]
    mass = mp.ncdf(-lo) - mp.ncdf(-hi) if lo > 0 else mp.ncdf(hi) - mp.ncdf(lo)
    return (k != 1) * mass + edge[0] - edge[1]


def _laplace(k, a, b, lo, hi):
    right = mp.gammainc(k + 1, max(lo, 0), max(hi, 0))
    return (right + (-1) ** k * mp.gammainc(k + 1, max(-hi, 0), max(-lo, 0))) / 2


def _student(k, a, b, lo, hi):
    def beyond(z):
        area = mp.betainc((a - k) / 2, mpf(k + 1) / 2, 0, a / (a + z * z))
        return a ** (mpf(k) / 2) * area / mp.beta(a / 2, 0.5) / 2

    return beyond(max(lo, 0)) - beyond(max(hi, 0)) + (-1) ** k * (beyond(max(-hi, 0)) - beyond(max(-lo, 0)))


class Family(NamedTuple):
    """A standard law in z: its log-density, support, partial moments of order k, and ranges of shapes."""

    log_density: str
    support: tuple
    partial_moment: object
    shapes: tuple = ((1, 1), (1, 1))


FAMILIES = {
    "normal": Family("-{z}^2/2 - log(2*pi)/2", (-mp.inf, mp.inf), _normal),
    "laplace": Family("-abs({z}) - log(2)", (-mp.inf, mp.inf), _laplace),
    "student": Family(
        "-({a} + 1)/2*log(1 + {z}^2/{a}) - log(beta({a}/2, 1/2)) - log({a})/2",
        (-mp.inf, mp.inf),
        _student,
        ((2.05, 50), (1, 1)),
    ),
    "gamma": Family(
        "({a} - 1)*log({z}) - {z} - loggamma({a})",
        (0, mp.inf),
        lambda k, a, b, lo, hi: mp.rf(a, k) * _gamma_mass(a + k, lo, hi),
        ((0.02, 1e6), (1, 1)),
    ),
    "inverse gamma": Family(
        "-({a} + 1)*log({z}) - 1/{z} - loggamma({a})",
        (0, mp.inf),
        lambda k, a, b, lo, hi: mp.rf(a, -k) * _gamma_mass(a - k, 1 / hi, 1 / lo if lo else mp.inf),
        ((2.05, 1e4), (1, 1)),
    ),
    "beta": Family(
        "({a} - 1)*log({z}) + ({b} - 1)*log(1 - {z}) - log(beta({a}, {b}))",
        (0, 1),
        lambda k, a, b, lo, hi: mp.betainc(a + k, b, lo, hi) / mp.beta(a, b),
        ((0.05, 60), (0.3, 60)),
    ),
    "log-normal": Family(
        "-log({z})^2/(2*{a}^2) - log({z}*{a}) - log(2*pi)/2",
        (0, mp.inf),
        lambda k, a, b, lo, hi: (
            mp.exp((k * a) ** 2 / 2) * _normal(0, a, b, mp.log(lo) / a - k * a, mp.log(hi) / a - k * a)
        ),
        ((1e-4, 6), (1, 1)),
    ),
    "weibull": Family(
        "log({a}) + ({a} - 1)*log({z}) - {z}^{a}",
        (0, mp.inf),
        lambda k, a, b, lo, hi: mp.gamma(1 + k / a) * _gamma_mass(1 + k / a, lo**a, hi**a),
        ((0.2, 40), (1, 1)),
    ),
    "pareto": Family(
        "log({a}) - ({a} + 1)*log({z})",
        (1, mp.inf),
        lambda k, a, b, lo, hi: a * (lo ** (k - a) - hi ** (k - a)) / (a - k),
        ((2.05, 1e3), (1, 1)),
    ),
}


class Part(NamedTuple):
    """A weight times the law of m + s*z."""

    family: str
    w: float
    m: float
    s: float
    a: float
    b: float

    def moments(self, lo, hi, count):
        """The integrals of 1, x and x^2 times the density between two limits."""
        family, (w, m, s, a, b) = FAMILIES[self.family], map(mpf, self[1:])
        lo, hi = max((lo - m) / s, mpf(family.support[0])), min((hi - m) / s, mpf(family.support[1]))
        z = [w * family.partial_moment(k, a, b, lo, hi) if lo < hi else 0 for k in range(count)] + [0, 0]
        return np.array([z[0], m * z[0] + s * z[1], m * m * z[0] + 2 * m * s * z[1] + s * s * z[2]])


@cache
def model_of(names, truncated):
    """The model of a mixture, in symbols, so that one compilation serves many draws."""
    terms, ends = [], []
    for k, name in enumerate(names):
        z, (lo, hi) = f"((x - m{k})/s{k})", FAMILIES[name].support
        term = FAMILIES[name].log_density.format(z=z, a=f"a{k}", b=f"b{k}") + f" + log(w{k}/s{k})"
        ends = [f"m{k} + {end}*s{k}" if mp.isfinite(end) else f"{mp.sign(end)}*oo" for end in (lo, hi)]
        inside = " and ".join(
            f"x {way} {end}" for way, end in zip("><", ends, strict=True) if "oo" not in end
        )
        terms.append(f"Piecewise((exp({term}), {inside}), (0, True))" if inside else f"exp({term})")
    limits = "lo, hi" if truncated else ", ".join(ends) if len(names) == 1 else "-oo, oo"
    density = term if len(names) == 1 else f"log({' + '.join(terms)})"
    signs = "".join(f"; assume s{k} > 0; assume w{k} > 0" for k in range(len(names)))
    signs += "".join(f"; assume {x}{k} > 0" for k in range(len(names)) for x in "ab" if f"{x}{k}" in density)
    return bk.Model(f"x ~ LogDensity({density}, {limits}){signs}")


def draw(rng, kinds):
    """Some parts, and the limits that they are cut to."""

    def log_uniform(lo, hi):
        return float(np.exp(rng.uniform(np.log(lo), np.log(hi))))

    names, truncated = kinds[rng.integers(len(kinds))]
    unit, parts = log_uniform(1e-12, 1e12), []
    for name in names:
        # Few bits, so that m + s, which ends a support, is exact.
        s, m = (
            float(np.float32(x))
            for x in (unit * log_uniform(1e-3, 1), unit * rng.choice([-1, 0, 1]) * log_uniform(1e-2, 1e3))
        )
        shapes = (
            log_uniform(least, min(most, LARGEST_MIXED_SHAPE if names[1:] else most))
            for least, most in FAMILIES[name].shapes
        )
        parts.append(Part(name, log_uniform(0.01, 1), m, s, *shapes))
    if not truncated:
        return parts, -np.inf, np.inf
    first, second, third = parts[0].moments(-mp.inf, mp.inf, 3)
    mean, sd = float(second / first), float(mp.sqrt(third / first - (second / first) ** 2))
    start, end = (parts[0].m + parts[0].s * float(z) for z in FAMILIES[names[0]].support)
    lo = mean + sd * rng.uniform(-3, 5 if names[0] != "normal" else 300 ** rng.uniform())
    lo = lo if start < lo < end else max(start, mean - sd)
    return parts, lo, min(end, lo + sd * log_uniform(1e-3, 1e3))


def kinds_from(rng, mixtures):
    """Each family whole and truncated, and some mixtures of two or three."""
    mixed = [tuple(map(str, rng.choice(list(FAMILIES), rng.integers(2, 4)))) for _ in range(mixtures)]
    single = [((name,), truncated) for name in FAMILIES for truncated in (False, True)]
    return single + [(names, bool(rng.integers(2))) for names in mixed]


def judge(parts, lo, hi):
    """The verdict and what it concerns. "uncovered" is right, but outside its stated error."""
    model = model_of(tuple(part.family for part in parts), np.isfinite(lo))
    values = {f"{x}{k}": getattr(part, x) for k, part in enumerate(parts) for x in "wmsab"} | {
        "lo": lo,
        "hi": hi,
    }
    try:
        with bk.options(route="quadrature"):
            post = model.posterior(**{name: value for name, value in values.items() if name in model.symbols})
        found, log_total = post.summary(), post.log_normalizer()
    except bk.ConvergenceError as error:
        return "refused", str(error)
    total, first, second = sum(part.moments(mpf(lo), mpf(hi), 3) for part in parts)
    mean, std = first / total, mp.sqrt(second / total - (first / total) ** 2)
    width = found["97.5%"].value - found["2.5%"].value

    def brackets(level, x, error):
        cdf = [
            sum(p.moments(mpf(lo), min(hi, mpf(x) + e), 1)[0] for p in parts) / total for e in (-error, error)
        ]
        return cdf[0] <= level <= cdf[1]

    if not abs(log_total - mp.log(total)) <= 1e-9 + 8 * np.spacing(abs(log_total)):
        return "wrong", "log_total"
    checks = {
        "mean": (lambda x, e: abs(x - mean) <= e, 1e-8 * max(width, abs(mean - found["median"].value))),
        "std": (lambda x, e: abs(x - std) <= e, 5e-8 * std),
    }
    for name, level in zip(("2.5%", "median", "97.5%"), LEVELS, strict=True):
        checks[name] = (lambda x, e, level=level: brackets(level, x, e), 1e-8 * width)
    for name, (holds, tolerance) in checks.items():
        value, error, _ = found[name]
        if not holds(value, error):
            return "uncovered" if holds(value, tolerance + 8 * np.spacing(abs(value))) else "wrong", name
    return "right", ""


def trial(count, mixtures, seed):
    """How many of some draws got each verdict. Each that is not right is printed."""
    rng, verdicts = np.random.default_rng(seed), Counter()
    kinds = kinds_from(rng, mixtures)
    with mp.workdps(DIGITS):
        for _ in range(count):
            case = draw(rng, kinds)
            verdict, detail = judge(*case)
            verdicts[verdict] += 1
            if verdict != "right":
                print(verdict, detail, [tuple(part) for part in case[0]], *case[1:])
    return verdicts


def passes(verdicts):
    """None wrong or outside its reported error, and at least 99% answered."""
    return (
        verdicts["right"] + verdicts["refused"] == verdicts.total()
        and verdicts["refused"] <= verdicts.total() / 100
    )


if __name__ == "__main__":
    outcome = trial(int(sys.argv[1]), mixtures=30, seed=int(sys.argv[2]) if sys.argv[2:] else 0)
    print(dict(outcome))
    sys.exit(not passes(outcome))
