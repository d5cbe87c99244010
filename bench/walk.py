"""Walk every prior and likelihood of the built-in families that share a support.

Each posterior mean must be a closed form that agrees with quadrature, or else be marked as an integral.
"""

import argparse
import sys
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from sympy import S, oo

import bayeskit as bk
from bayeskit.families import families
from bayeskit.families.law import Family
from bayeskit.symbolic.declaration import Parameter

PRIOR_NAMES = ("a", "b", "c")
# Names for a likelihood's own parameters, where theirs are taken, and the usual origins.
RENAMED = {"a": "alpha", "b": "beta", "mean": "mu", "var": "v", "start": "0", "lo": "0"}

HEADING = """\
# Closed forms

bayeskit has no table of conjugate pairs: it recognises each posterior from its structure. This page is
what `make walk` found by trying {pairs} pairs of a built-in prior and a built-in likelihood that share a
support, with `N` observations `x[i]` and the unknown `t`. Each row's mean was checked against quadrature.
The other pairs give an integral, which still evaluates. Typed densities, truncated priors and mixtures
of these have closed forms too: see [Deriving](deriving.md).

A statistic called `T1` or `T2` is a sum with no short name, which `model.statistics` spells out.

| Likelihood | Prior | Posterior |
|---|---|---|
"""


class Pair(NamedTuple):
    prior: str
    likelihood: str

    def __str__(self) -> str:
        return f"t ~ {self.prior}; x[i] ~ {self.likelihood}"


class Outcome(NamedTuple):
    status: str
    detail: str = ""


def written(family: type[Family], arguments: list[tuple[str, str]]) -> str:
    pairs = zip(family.parameters, arguments, strict=True)
    named = [f"{keyword}={value}" if p.by_keyword else value for p, (keyword, value) in pairs]
    return f"{family.__name__}({', '.join(named)})"


def prior_text(family: type[Family]) -> str:
    names = zip(family.parameters, PRIOR_NAMES, strict=False)
    return written(family, [(p.keyword, "0" if p.name == "start" else name) for p, name in names])


def likelihood_text(family: type[Family], unknown: Parameter, spelling: str) -> str:
    own = [(p.keyword, RENAMED.get(p.keyword, p.keyword)) for p in family.parameters]
    own[family.parameters.index(unknown)] = (spelling, "t")
    return written(family, own)


def shares_support(prior: type[Family], likelihood: type[Family], unknown: Parameter) -> bool:
    """Whether the prior ranges over the parameter's whole domain, or over as much as its own limits say."""
    law, facts = prior.of(*(0 if p.name == "start" else v for p, v in _generic(prior))), unknown.domain.facts
    if law.lattice != ("integer" in facts):
        return False
    is_chance = unknown.domain.test(S(2)) is S.false
    domain = (0, 1) if is_chance else (0, oo) if {"positive", "nonnegative"} & set(facts) else (-oo, oo)
    if law.lower.free_symbols or law.upper.free_symbols:
        return len(prior.parameters) == 2 and not (is_chance and law.upper is oo)
    return law.support == domain or (prior is likelihood and unknown.name == "loc")


def _generic(family: type[Family]) -> Iterator[tuple[Parameter, object]]:
    return zip(family.parameters, family.generic().values, strict=True)


def pairs() -> Iterator[Pair]:
    for likelihood in sorted(families(), key=lambda family: family.__name__):
        for unknown in (p for p in likelihood.parameters if p.name != "start"):
            for spelling in unknown.spellings:
                for prior in families():
                    if shares_support(prior, likelihood, unknown):
                        yield Pair(prior_text(prior), likelihood_text(likelihood, unknown, spelling))


def examine(pair: Pair, quick: bool) -> Outcome:
    """What became of one pair."""
    try:
        model = bk.Model(str(pair))
    except bk.ModelError as refusal:
        return Outcome("invalid model", str(refusal))
    derived = model.derive()
    try:
        mean = derived.mean()
    except bk.UndefinedError:
        return Outcome("no mean")
    if mean.kind != "closed" and quick:
        return Outcome("integral")
    verdict = mean.verify()
    if verdict.status == "failed" or (mean.kind == "closed" and not verdict):
        return Outcome("WRONG" if verdict.status == "failed" else "UNCHECKED", f"{mean}: {verdict}")
    if mean.kind != "closed":
        return Outcome("integral") if verdict else Outcome("integral, not checked", verdict.reason)
    named = not isinstance(derived.distribution, bk.LogDensity | bk.Mass)
    return Outcome("closed", str(derived.distribution) if named else "")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="no sympy.integrate; check closed forms only")
    parser.add_argument("--table", type=Path, help="write the table of closed forms to this file")
    parser.add_argument("--only", default="", help="only the pairs whose text holds this")
    parser.add_argument("--verbose", action="store_true", help="print what became of every pair")
    parser.add_argument("--every", type=int, default=1, help="only every so many pairs")
    parser.add_argument("--time-limit", type=float, default=2, help="seconds for each SymPy call")
    arguments = parser.parse_args()

    counts: Counter[str] = Counter()
    rows, slowest = [], (0.0, "")
    with bk.options(time_limit=0 if arguments.quick else arguments.time_limit):
        for pair in [pair for pair in pairs() if arguments.only in str(pair)][:: arguments.every]:
            start = time.perf_counter()
            try:
                status, detail = examine(pair, arguments.quick)
            except Exception as error:
                status, detail = "CRASHED", repr(error)
            seconds = time.perf_counter() - start
            slowest = max(slowest, (seconds, str(pair)))
            counts[status] += 1
            if status.isupper() or arguments.verbose:
                print(f"{status} ({seconds:.1f} s): {pair}: {detail}", flush=True)
            if status == "closed" and detail:
                rows.append(f"| `{pair.likelihood}` | `{pair.prior}` | `{detail}` |\n")

    print(", ".join(f"{count} {status}" for status, count in counts.most_common()))
    print(f"The slowest took {slowest[0]:.1f} s: {slowest[1]}")
    if arguments.table:
        arguments.table.write_text(HEADING.format(pairs=counts.total()) + "".join(rows), encoding="utf-8")
    return int(any(status.isupper() for status in counts))


if __name__ == "__main__":
    sys.exit(main())
