"""Feed mutated models to the parser for some seconds. Only a BayeskitError may come back."""

import random
import re
import signal
import sys
import time

from bayeskit.errors import BayeskitError
from bayeskit.model import Model

SEEDS = [
    "p ~ Beta(a, b); y ~ Binomial(N, p)",
    "A ~ Uniform(-A0, A0); x[i] = A*s[i] + w[i]; w[i] ~ Normal(0, var=sigma^2), i = 1..n; assume A0 > 1",
    "r ~ Jeffreys(); c = 2/3; x[i] ~ Poisson(c*r*t[i]); s = sum(x)",
    "m ~ Mixture([w, 1 - w], [PointMass(0), Truncated(Normal(0, 1), 0, oo)]); y ~ Laplace(m, 1)",
    "t ~ Density(Piecewise((t, t < 1), (2 - t, True)), 0, 2); x[i] ~ Uniform(0, Max(t, 1/2))",
    "b ~ MultivariateNormal(0, v*eye(2)); y ~ MultivariateNormal(H @ b + [1, 2], diag(d))",
    "t ~ Finite([0.1, 0.5], [1, 2]); c ~ Multinomial(n, [t, 1 - t]); k ~ Mass(t^k*(1 - t), 0, oo); observe c",
    "θ ∼ Beta(α, 2·10⁻¹); yᵢ ∼ Normal(√θ·xᵢ − θ²/2 + θ^{k}, sd=σ₀), i = 1..n; assume α ≥ ½ && k > 0",
    "m ~ Normal(Sum(c^k, (k, 0, 3)), 1); y ~ Normal(m + Integral(exp(-t^2), (t, 0, c)), 1)",
    "p ~ Dirichlet([1, 2, a]); c[i] ~ Categorical(p); b ~ Flat(); y[i] ~ Bernoulli(logistic(X[i] @ b))",
]
WORD = re.compile(r"[\w.]+|\^\{|&&|\S")
EXTRA = (
    "0 -1 1e400 oo pi e True and or not < == .T @ ^ ² − σ \n # sqrt log gamma erf Sum inv det mean min Flat"
    " T for dnorm θt x_i"
)
WORDS = sorted({word for seed in SEEDS for word in WORD.findall(seed)} | set(EXTRA.split(" ")))


def mutated(rng):
    words = WORD.findall(rng.choice(SEEDS))
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(words))
        alike = [word for word in WORDS if word[0].isalnum() == words[at][0].isalnum()]
        grown = [rng.choice(alike), rng.choice("+-*/^@"), words[at]]
        called = [rng.choice(alike), "(", words[at], ")"]
        words[at : at + 1] = rng.choice(
            [[rng.choice(alike)]] * 3 + [grown, called, [], [rng.choice(WORDS), words[at]]]
        )
    return " ".join(words)


def crashes(rng, attempts, read=Model):
    """Each text that raised anything but one of our errors, with what it raised."""
    for _ in range(attempts):
        text = mutated(rng)
        try:
            read(text)
        except BayeskitError:
            pass
        except Exception as error:
            yield text, error


def in_time(text):
    """Read a model, or raise after some seconds, so that a hang is reported with its text."""
    signal.alarm(20)
    try:
        Model(text)
    finally:
        signal.alarm(0)


def overdue(*_):
    raise TimeoutError


if __name__ == "__main__":
    import resource

    resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))
    signal.signal(signal.SIGALRM, overdue)
    rng, end, found = random.Random(), time.monotonic() + float(sys.argv[1]), 0
    while time.monotonic() < end:
        for text, error in crashes(rng, 100, in_time):
            found += 1
            print(f"{text!r}: {error!r}", flush=True)
    sys.exit(found > 0)
