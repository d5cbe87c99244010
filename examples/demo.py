"""The main job, end to end: derive, check, compute and typeset."""

import time

import numpy as np

import bayeskit as bk


def main() -> None:
    model = bk.Model("p ~ Beta(a, b); y ~ Binomial(N, p)")
    derived = model.derive()
    mean = derived.mean()
    print(derived.solution(mean).text(detail="brief"))
    print("The mean in LaTeX:", mean.latex())
    print("Is it y/N?", mean.check("y/N"))

    poll = {"a": 3, "b": 2, "N": 500, "y": 287}
    print("\nIf 287 of 500 voters say yes, and the prior is Beta(3, 2):")
    for route in ("closed", "quadrature"):
        with bk.options(route=route):
            post = model.posterior(**poll)
        print(f"  {route:10}  mean {post.mean():.9f}  median {post.median():.9f}  mode {post.mode():.6f}")

    text = "t ~ Normal(0, sd=1.5); y ~ Binomial(n, logistic(t))"
    hard, rng = bk.Model(text), np.random.default_rng(1)
    trials = rng.integers(20, 2000, 100_000)
    successes = rng.binomial(trials, rng.uniform(0.1, 0.9, trials.size))
    print(f"\nWith no closed form: {text}")
    print(f"  7 of 20 give the mean {hard.posterior(n=20, y=7).mean():.9f}")
    start = time.perf_counter()
    means = hard.posterior(n=trials, y=successes).mean()
    print(f"  {means.size:,} such means take {time.perf_counter() - start:.2f} s")

    test = bk.LikelihoodRatioTest(h0="x[i] ~ Normal(0, sigma)", h1="x[i] ~ Normal(A, sigma); assume A > 0")
    rule = test.neyman_pearson(1e-6, A=1, sigma=2, N=100)
    print("\nTo detect a level of 1 in 100 samples of noise with sd 2, at one false alarm in a million:")
    print(f"  {rule}\n  power = {test.derive().power()} = {rule.power:.6f}")


if __name__ == "__main__":
    main()
