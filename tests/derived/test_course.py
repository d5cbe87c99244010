"""What a course derives, from the declaration alone. The values were computed apart from the package."""

import pytest

import bayeskit as bk

POLL = "p ~ Beta(a, b); y ~ Binomial(N, p)"
GAUSSIAN = "mu ~ Normal(0, sd=t); x[i] ~ Normal(mu, 1)"
COUNTS = "rate ~ Exponential(rate=1); x[i] ~ Poisson(rate)"
GAMMA_COUNTS = "rate ~ Gamma(a, rate=b); x[i] ~ Poisson(rate)"
RAYLEIGH = "x ~ Density(x/y^2*exp(-x^2/(2*y^2)), 0, oo); assume y > 0"
LEVEL = "A ~ Uniform(-A0, A0); x[i] ~ Normal(A, sigma)"
LABEL = "x ~ Finite([-1, 1], [1 - p, p]); y ~ Normal(x, var=v)"
LOG_ODDS = """
psi ~ Density(exp(a*psi)/(1 + exp(psi))^(a + b)/beta(a, b), -oo, oo)
k ~ Mass(binomial(n, k)*exp(k*psi)/(1 + exp(psi))^n, 0, n)
assume a > 0; assume b > 0
"""
UPPER_LIMIT = (
    "theta ~ Density(a*b^a/theta^(a + 1), b, oo); x[i] ~ Uniform(0, theta); assume a > 0; assume b > 0"
)
HALF_NORMAL = "theta ~ Truncated(Normal(0, sd=t), 0, oo); y ~ Normal(theta, sigma)"
SPIKE = "theta ~ Mixture([1 - w, w], [PointMass(0), Normal(0, sd=t)]); y ~ Normal(theta, sigma)"
SPARSE = "theta ~ Density(lam/2*exp(-lam*Abs(theta)), -oo, oo); y ~ Normal(theta, sigma); assume lam > 0"
JEFFREYS = "theta ~ Jeffreys(); x[i] ~ Poisson(theta)"

SURVEY = {"a": 3, "b": 2, "N": 500, "y": 287}
SMALL = {"a": 2.5, "b": 3.5}
FIVE_COUNTS = {"x": [3, 1, 4, 2, 2]}
NOISY = {"A0": 1, "sigma": 0.5, "N": 1}
TOTALS = {"a": 2.5, "b": 1.5, "N": 4, "x_sum": 9}
SQUARED = bk.Squared()

CLOSED = {
    "Rayleigh mean": (RAYLEIGH, lambda d: d.mean(), "y*sqrt(pi/2)", {"y": 2}, 2.506628274631),
    "Rayleigh median": (RAYLEIGH, lambda d: d.median(), "y*sqrt(2*log(2))", {"y": 1.7}, 2.00159703827631),
    "Rayleigh mode": (RAYLEIGH, lambda d: d.estimator(bk.ZeroOne()), "y", {"y": 2}, 2),
    "Rayleigh variance": (RAYLEIGH, lambda d: d.var(), "(2 - pi/2)*y^2", {"y": 2}, 1.71681469282041),
    "poll mean": (POLL, lambda d: d.mean(), "(y + a)/(N + a + b)", SURVEY, 0.574257425742574),
    "poll mode": (POLL, lambda d: d.mode(), None, SURVEY, 0.57455268389662),
    "poll median": (POLL, lambda d: d.median(), None, SURVEY, 0.574355531905412),
    "poll lower limit": (POLL, lambda d: d.quantile("q"), None, SURVEY | {"q": 0.025}, 0.530915171407262),
    "poll variance": (POLL, lambda d: d.var(), None, SURVEY, 0.000483173586407285),
    "poll likeliest": (POLL, lambda d: d.mle(), "y/N", SURVEY, 0.574),
    "poll evidence": (
        POLL,
        lambda d: d.evidence(),
        "binomial(N, y)*beta(a + y, b + N - y)/beta(a, b)",
        SMALL | {"N": 10, "y": 7},
        0.085601806640625,
    ),
    "poll risk": (
        POLL,
        lambda d: d.risk(SQUARED),
        "a*b/((a + b)*(a + b + 1)*(a + b + N))",
        SMALL | {"N": 7},
        0.0160256410256410,
    ),
    "risk of y/N": (POLL, lambda d: d.risk(SQUARED, "y/N"), "a*b/((a + b)*(a + b + 1)*N)", SURVEY, 0.0004),
    "Gaussian mean": (
        GAUSSIAN,
        lambda d: d.mean(),
        "N*t^2*x_mean/(N*t^2 + 1)",
        {"N": 7, "t": 1.5, "x_mean": 0.8},
        0.752238805970149,
    ),
    "Gaussian mode": (
        GAUSSIAN,
        lambda d: d.mode(),
        "sum(x)/(N + 1/t^2)",
        {"t": 2, "x": [1.2, 0.4, 2.1, 1.5, 0.8]},
        1.14285714285714,
    ),
    "Gaussian variance": (GAUSSIAN, lambda d: d.var(), "1/(N + 1/t^2)", {"t": 2, "N": 5}, 0.19047619047619),
    "count mean": (COUNTS, lambda d: d.mean(), "(x_sum + 1)/(N + 1)", FIVE_COUNTS, 2.16666666666667),
    "count mode": (COUNTS, lambda d: d.mode(), "N*mean(x)/(N + 1)", FIVE_COUNTS, 2),
    "count median": (COUNTS, lambda d: d.median(), None, FIVE_COUNTS, 2.11137150978977),
    "bias of the mean": (COUNTS, lambda d: d.bias(), "(1 - rate)/(N + 1)", {"N": 5, "rate": 2.5}, -0.25),
    "bias of the mode": (
        COUNTS,
        lambda d: d.bias(d.mode()),
        "-rate/(N + 1)",
        {"N": 5, "rate": 2.5},
        -0.416666666666667,
    ),
    "future counts": (
        GAMMA_COUNTS,
        lambda d: d.predictive("j ~ Poisson(h*rate)").pdf(),
        None,
        TOTALS | {"h": 6, "j": 12},
        0.0792490774812431,
    ),
    "linex": (
        GAMMA_COUNTS,
        lambda d: d.estimator(bk.Linex("c")),
        "(a + x_sum)/c*log(1 + c/(b + N))",
        TOTALS | {"c": 1.3},
        1.87692844565524,
    ),
    "level mean": (
        LEVEL,
        lambda d: d.mean(),
        None,
        {"N": 5, "sigma": 1.5, "A0": 1, "x_mean": 0.8},
        0.394703789198020,
    ),
    "level mean far out": (LEVEL, lambda d: d.mean(), None, NOISY | {"x_mean": 21}, 0.987515576396368),
    "level median": (LEVEL, lambda d: d.median(), None, NOISY | {"x_mean": 0.8}, 0.576988651019577),
    "level median far out": (LEVEL, lambda d: d.median(), None, NOISY | {"x_mean": -6}, -0.965794081959285),
    "level mode": (LEVEL, lambda d: d.mode(), "Max(-A0, Min(A0, x_mean))", NOISY | {"x_mean": -5}, -1),
    "level variance": (LEVEL, lambda d: d.var(), None, NOISY | {"x_mean": 0.8}, 0.114253460277891),
    "level evidence": (LEVEL, lambda d: d.evidence(), None, NOISY | {"x": [0.8]}, 0.327631316510083),
    "risk of the sample mean": (
        LEVEL,
        lambda d: d.risk_at(SQUARED, "mean(x)"),
        "sigma^2/N",
        NOISY | {"A": 0.8},
        0.25,
    ),
    "risk of the clipped mean": (
        LEVEL,
        lambda d: d.risk_at(SQUARED, d.mode()),
        None,
        NOISY | {"A": 0.8},
        0.140736574655304,
    ),
    "bias of the clipped mean": (
        LEVEL,
        lambda d: d.bias("Max(-A0, Min(A0, x_mean))"),
        None,
        NOISY | {"A": 0.8},
        -0.115199862970953,
    ),
    "label probability": (
        LABEL,
        lambda d: d.probability("x == 1"),
        "p/(p + (1 - p)*exp(-2*y/v))",
        {"p": 0.8, "v": 0.5, "y": -0.2},
        0.642514449096813,
    ),
    "logistic score": (
        LABEL,
        lambda d: d.estimator(bk.LogisticLoss()),
        "2*y/v + log(p/(1 - p))",
        {"p": 0.3, "v": 1.5, "y": 0.9},
        0.352702139612796,
    ),
    "typed logistic score": (
        LABEL,
        lambda d: d.estimator(bk.Loss("log(1 + exp(-x*d))")),
        None,
        {"p": 0.3, "v": 1.5, "y": 0.9},
        0.352702139612796,
    ),
    "exponential score": (
        LABEL,
        lambda d: d.estimator(bk.ExponentialLoss()),
        None,
        {"p": 0.5, "v": 1, "y": 0.3},
        0.3,
    ),
    "label error": (LABEL, lambda d: d.risk(bk.ZeroOne()), None, {"p": 0.8, "v": 0.5}, 0.0582904627937836),
    "window": (
        "x ~ Gamma(2, rate=1)",
        lambda d: d.estimator(bk.Window("eps")),
        "eps/tanh(eps)",
        {"eps": 0.5},
        1.08197670686933,
    ),
    "log odds": (
        LOG_ODDS,
        lambda d: d.mean(),
        "polygamma(0, a + k) - polygamma(0, b + n - k)",
        SMALL | {"n": 10, "k": 7},
        0.404826546003017,
    ),
    "upper limit": (
        UPPER_LIMIT,
        lambda d: d.mean(),
        "(a + N)*Max(b, max(x))/(a + N - 1)",
        {"a": 2.5, "b": 1.5, "N": 6, "x_max": 3.2},
        3.62666666666667,
    ),
    "half-normal prior": (
        HALF_NORMAL,
        lambda d: d.mean(),
        None,
        {"t": 2, "sigma": 1.2, "y": -0.7},
        0.659607172032595,
    ),
    "spike and slab": (
        SPIKE,
        lambda d: d.mean(),
        None,
        {"w": 0.2, "t": 2, "sigma": 0.8, "y": 1.7},
        0.577457206449298,
    ),
    "soft threshold": (
        SPARSE,
        lambda d: d.mode(),
        "sign(y)*Max(Abs(y) - lam*sigma^2, 0)",
        {"lam": 0.7, "sigma": 1.2, "y": -2.3},
        -1.292,
    ),
    "weighted loss": (
        JEFFREYS,
        lambda d: d.estimator(bk.Loss("(theta - d)^2/theta")),
        "(x_sum - 1/2)/N",
        {"N": 4, "x_sum": 9},
        2.125,
    ),
}

OPEN = {
    "bias of the median": (COUNTS, lambda d: d.bias(d.median()), {"N": 5, "rate": 2.5}, -0.305283681280854),
    "risk of the clipped mean": (LEVEL, lambda d: d.risk(SQUARED, d.mode()), NOISY, 0.183511325844184),
    "risk of the posterior mean": (LEVEL, lambda d: d.risk(SQUARED), NOISY, 0.137802465113884),
}


@pytest.fixture(autouse=True)
def without_open_ended_calls():
    with bk.options(time_limit=0):
        yield


@pytest.mark.parametrize("name", CLOSED)
def test_the_closed_form_has_the_right_value_and_is_verified(name):
    source, ask, printed, values, expected = CLOSED[name]
    formula = ask(bk.Model(source).derive())
    assert formula.kind == "closed"
    assert formula(**values) == pytest.approx(expected, rel=1e-11)
    assert formula.verify(), formula.verify()
    assert printed is None or formula.check(printed), formula.check(printed)
    assert formula.latex("fragment")


@pytest.mark.parametrize("name", OPEN)
def test_a_result_with_no_closed_form_evaluates_and_is_verified(name):
    source, ask, values, expected = OPEN[name]
    formula = ask(bk.Model(source).derive())
    assert formula(**values) == pytest.approx(expected, rel=1e-8)
    assert formula.verify(), formula.verify()


def test_the_risk_of_the_poll_s_mode():
    derived = bk.Model(POLL).derive(a=3, b=2)
    risk = derived.risk(SQUARED, derived.mode())
    assert risk(N=500) == pytest.approx(0.000396823828401361, rel=1e-11)
    assert risk.verify()


def test_ten_heads_in_a_row():
    derived = bk.Model("theta ~ Uniform(0, 1); k ~ Binomial(n, theta)").derive(k="n")
    assert derived.probability("theta > 1/2").check("1 - 2^(-n - 1)")
    assert derived.median().check("2^(-1/(n + 1))")
    assert derived.mode()(n=10) == 1


@pytest.mark.parametrize(
    ("a", "b", "y", "mode"), [(0.5, 0.5, 0, 0), (0.5, 0.5, 10, 1), (1, 1, 0, 0), (0.5, 0.5, 1, 1 / 18)]
)
def test_the_beta_mode_is_right_for_shapes_below_one(a, b, y, mode):
    assert bk.Model(POLL).derive().mode()(a=a, b=b, N=10, y=y) == pytest.approx(mode, abs=1e-15)


def test_the_interior_beta_mode_is_refuted_where_a_shape_is_below_one():
    verdict = bk.Model(POLL).derive().mode().check("(y + a - 1)/(N + a + b - 2)")
    point = verdict.counterexample
    assert verdict.status == "failed"
    assert min(point["a"] + point["y"], point["b"] + point["N"] - point["y"]) <= 1


def test_with_every_symbol_fixed_the_results_are_exact():
    derived = bk.Model(POLL).derive(**SURVEY)
    assert derived.distribution == bk.Beta(290, 215)
    assert str(derived.mode()) == "289/503"
    assert len(str(derived.evidence())) < 60
    assert derived.median()() == pytest.approx(0.574355531905412, rel=1e-12)


@pytest.mark.parametrize(
    ("source", "printed"),
    [
        (POLL, "Beta(a + y, N + b - y)"),
        (COUNTS, "Gamma(x_sum + 1, rate=N + 1)"),
        (RAYLEIGH, "Rayleigh(y)"),
        (LEVEL, "Truncated(Normal(x_mean, var=sigma^2/N), -A0, A0)"),
        (UPPER_LIMIT, "Pareto(shape=N + a, scale=Max(b, x_max))"),
        ("r ~ Gamma(a, rate=b); y[i] ~ Poisson(r*t[i])", "Gamma(a + y_sum, rate=b + t_sum)"),
        ("n ~ Poisson(r); y ~ Binomial(n, p)", "y + Poisson(r*(1 - p))"),
        ("s ~ Jeffreys(); x[i] ~ Normal(0, sd=s)", "sqrt(InverseGamma(N/2, x_sq_sum/2))"),
        ("c ~ Flat(); x[i] ~ Uniform(c - 1/2, c + 1/2)", "Uniform(x_max - 1/2, x_min + 1/2)"),
    ],
)
def test_the_posterior_is_named_as_a_textbook_names_it(source, printed):
    assert str(bk.Model(source).derive().distribution) == printed


@pytest.mark.parametrize("source", [POLL, "mu ~ Normal(m, sd=t); x[i] ~ Normal(mu, 1)", GAMMA_COUNTS])
def test_a_conjugate_mean_is_shown_as_a_weighted_average(source):
    assert "weighted average" in bk.Model(source).derive().mean().text()


@pytest.mark.parametrize("source", [POLL, GAUSSIAN, COUNTS])
def test_conjugate_results_are_proved_when_sympy_is_given_time(source):
    with bk.options(time_limit=30):
        derived = bk.Model(source).derive()
    results = (derived.mean(), derived.var(), derived.pdf(), derived.evidence())
    assert [formula.verify().status for formula in results] == ["proved"] * 4


def test_nothing_is_called_proved_without_a_proof():
    assert bk.Model(POLL).derive().mean().verify().status == "agreed"


def test_a_result_without_symbols_is_also_shown_as_a_correctly_rounded_decimal():
    derived = bk.Model(POLL).derive(**SURVEY)
    assert "289/503 ≈ 0.574553" in derived.mode().text()
    assert "≈ 0.574356" in derived.median().text()
