import pickle
import random

import pytest
import sympy as sp
from notation.fuzz import crashes

from bayeskit.errors import ModelError
from bayeskit.families import IID, Beta, Binomial, Density, Gamma, Normal, Poisson
from bayeskit.model import Model
from bayeskit.notation import declare, declare_alike


def roles(text, **settings):
    declaration = declare(text, **settings)
    return [v.name for v in declaration.unknowns], [v.name for v in declaration.observed]


def test_a_variable_is_unknown_if_another_depends_on_it():
    assert roles("y ~ Binomial(n, p); n ~ Poisson(r); r ~ Exponential(1)") == (["r", "n"], ["y"])


def test_observe_overrides_that():
    assert roles("r ~ Exponential(1); n ~ Poisson(r); y ~ Binomial(n, p); observe n") == (["r"], ["n", "y"])


def test_a_lone_statement_is_a_posterior_or_a_hypothesis():
    assert roles("x ~ Rayleigh(y)") == (["x"], [])
    assert roles("x ~ Rayleigh(y)", hypothesis=True) == ([], ["x"])


@pytest.mark.parametrize(
    "spelling",
    [
        "A ~ Uniform(-A0, A0)  # the level\r\n\r\nx[i] ~ Normal(A, sd=sigma)\r\n",
        "A ∼ uniform(−A0, A0); xᵢ ∼ NORMAL(A, σ)",
        "x[i] = A + w[i]; w[i] ~ Normal(0, sigma); A ~ Uniform(-A0, A0)",
        "A ~ Uniform(-A0,\n A0); x[i] ~ Normal(A, sigma), i = 1, ..., N",
        "A ~ Uniform(-A0, A0); x[i] ~ Normal(m, sigma), i = 1..N; m = A",
    ],
)
def test_spellings_of_one_model_give_one_joint(spelling):
    expected = Model("A ~ Uniform(-A0, A0); x[i] ~ Normal(A, sigma)").joint
    joint = Model(spelling).joint
    assert (joint.priors, joint.log_likelihood) == (expected.priors, expected.log_likelihood)


def test_the_python_form_is_the_same_model():
    p, a, b, y, N, x, r = sp.symbols("p a b y N x r")
    assert Model({p: Beta(a, b), y: Binomial(N, p)}) == Model("p ~ Beta(a, b); y ~ Binomial(N, p)")
    assert Model({r: Gamma(a, rate=b), x: IID(Poisson(r), N)}) == Model(
        "r ~ Gamma(a, rate=b); x[i] ~ Poisson(r)"
    )
    typed = Model({r: Gamma(a, rate=b), x: IID(Density(r * sp.exp(-r * x), 0, sp.oo), N)})
    assert typed == Model("r ~ Gamma(a, rate=b); x[i] ~ Density(r*exp(-r*x[i]), 0, oo)")


def test_assumptions_of_a_users_symbol_become_conditions():
    m, y, A = sp.Symbol("m"), sp.Symbol("y"), sp.Symbol("A", positive=True)
    declaration = declare({m: Normal(A, 1), y: Normal(m, 1)})
    assert [str(condition.relation) for condition in declaration.conditions] == ["A > 0"]


def test_a_constant_keeps_the_meaning_of_its_name():
    assert declare("sigma = 2; x ~ Normal(0, sigma)").unknowns[0].law.var() == 4


@pytest.mark.parametrize(
    ("text", "name", "fact"),
    [
        ("A ~ Uniform(-A0, A0)", "A0", "positive"),
        ("x ~ Normal(0, var=s^2)", "s", "positive"),
        ("r ~ Exponential(1); y[i] ~ Poisson(r*t[i])", "t", "nonnegative"),
        ("r ~ Exponential(1); y[i] ~ Poisson(r)", "y", "integer"),
        ("x ~ Normal(A, 1); assume A < 0", "A", "negative"),
        ("s ~ Jeffreys(); x ~ Normal(0, sd=s)", "s", "positive"),
    ],
)
def test_symbols_carry_what_the_model_implies(text, name, fact):
    assert getattr(declare(text).names[name], f"is_{fact}")


def test_a_squared_symbol_keeps_its_sign_open_where_the_sign_matters():
    assert declare("x ~ Normal(A, var=A^2)").names["A"].is_positive is None


def test_hypotheses_share_their_symbols():
    h0, h1 = declare_alike(["x ~ Normal(A, sigma)", "x ~ Exponential(rate=A)"])
    assert h0.names["A"] == h1.names["A"] and h0.names["A"].is_positive
    assert h0.names["x"] == h1.names["x"] and h0.names["x"].is_nonnegative is None


def test_a_hypothesis_may_be_compared_with_another_but_not_with_nothing():
    declare_alike(["x ~ Bernoulli(p0)", "x ~ Bernoulli(p1); assume p1 > p0"])
    with pytest.raises(ModelError, match="nothing else uses q0"):
        declare_alike(["x ~ Bernoulli(p0)", "x ~ Bernoulli(p1); assume p1 > q0"])
    with pytest.raises(ModelError, match="in H1: line 1"):
        declare_alike(["x ~ Bernoulli(p0)", "x ~ Bernouli(p1)"], ["H0", "H1"])


def test_hypotheses_share_the_sizes_of_their_arrays():
    h0, h1 = declare_alike(["y ~ MultivariateNormal(m0, C)", "y ~ MultivariateNormal(m1, C)"])
    assert (h0.names["y"], h0.names["C"]) == (h1.names["y"], h1.names["C"])


def test_shapes_follow_from_the_families():
    names = declare(
        "theta ~ MultivariateNormal(m, C); X = H @ theta + w; w ~ MultivariateNormal(0, v*eye(n))"
    ).names
    assert names["H"].shape == (names["n"], names["m"].rows) and names["C"].shape == (names["m"].rows,) * 2
    assert not names["v"].is_Matrix


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("p ~ Beta(1, 1)\ny ~ Binomal(N, p)", "line 2: .*Did you mean Binomial"),
        ("x ~ N(0, 1)", r"Write Normal\(mean"),
        ("x ~ Gamma(2, 3)", "line 1: .*rate 3 or scale 3"),
        ("x ~ Normal(0, sdd=1)", "Did you mean sd"),
        ("x ~ Normal(0, sd=-1)", "must be positive"),
        ("x ~ Flat", "needs brackets"),
        ("pi ~ Beta(1, 1)", "pi is a constant"),
        ("p ~ Beta(1, 1); y | p ~ Bernoulli(p)", "leave out the bar"),
        ("p ~ Beta(1, 1); y ~ Binomial(N, q)", "no unknown"),
        ("p ~ Beta(1, 1); y[i] ~ Binomial(N, p)", r"i = 1\.\.N if .* i = 1\.\.n if"),
        ("m ~ Flat(); x[i] ~ Normal(m, 1); y[j] ~ Normal(m, 1)", "each needs its own count"),
        ("m ~ Flat(); y ~ Normal(m*t[i], 1)", "no observations are declared"),
        ("m ~ Flat(); x[i] ~ Normal(m, 1); y ~ Normal(t[i], 1)", "does not run over"),
        ("m ~ Flat(); x[i] ~ Normal(m*t[i] + t, 1)", "t has many values"),
        ("a = 2; x ~ Beta(alpha, 1)", "nothing uses a"),
        ("a = b; b = a; x ~ Beta(a, 1)", "defined by itself"),
        ("x ~ Normal(y, 1); y ~ Normal(x, 1)", "depends on itself"),
        ("x ~ Flat()\nx ~ Flat()", "already declared on line 1"),
        ("x ~ Normal(0, sigma); assume sigma < 0", "contradict"),
        ("x ~ Normal(A, 1); assume B > 0", "nothing else uses B"),
        ("a ~ Flat(); b ~ Normal(0, 1); y = a + b", "either a or b could be the noise"),
        ("a ~ Flat(); w ~ Normal(0, 1); y = a + 2*w", "noise can only be added"),
        ("m ~ Normal(mean(x), 1); x[i] ~ Normal(m, 1)", "statistic of the data"),
        ("t[i] ~ Normal(0, 1); x[i] ~ Normal(t[i], 1)", "one unknown for each observation"),
        ("m ~ Normal(3, 1); y ~ Poisson(m)", "Truncated"),
        ("p ~ Beta(1, 1); y ~ Bernoulli(p); assume p > 1/2", "Truncated"),
        ("t ~ Jeffreys(); x[i] ~ Uniform(0, t)", "no Fisher information"),
        ("x ~ MultivariateNormal(m, v*C)", "either could be the matrix"),
        ("x ~ MultivariateNormal([[1, 2]] @ [1, 2, 3], C)", "line 1"),
        ("m ~ Flat(); x[i] ~ Normal(m*i[i], 1)", "i is an index"),
        ("C ~ Flat(); x ~ MultivariateNormal(m, C)", "C is used as an array"),
        ("# nothing", "no random variable"),
        ("α ~ Flat(); β ~ Flat(); y ~ Normal(α + βt, 1)", r"Write β\*t"),
        ("b ~ Flat(); y[i] ~ Normal(b*x_i, 1)", r"Write x\[i\]"),
        ("σ² ~ InverseGamma(1, 1); y ~ Normal(0, var=σ²)", "var=v"),
        ("a ~ Flat(); m <- 2*a; y ~ Normal(m, 1)", "= in place of <-"),
        ("a ~ Flat(); logit(p) = a; y ~ Bernoulli(p)", r"p = logistic\(a\)"),
        ("a ~ Flat(); y ~ bernoulli_logit(a)", r"Bernoulli\(logistic"),
        ("a ~ dnorm(0, 0.001)", "precision in BUGS"),
        ("a ~ double_exponential(0, 1)", "Write Laplace"),
        ("a ~ Half-Normal(1)", "Write HalfNormal"),
        ("a ~ U[0, 1]", "Write Uniform"),
        ("a ~ normal(0, 1) T[0,]", "Truncated"),
        ("a ~ normal(0, 1); // prior", "A comment starts with #"),
    ],
)
def test_a_mistyped_model_gets_its_cause_and_fix(text, message):
    with pytest.raises(ModelError, match=message):
        Model(text)


@pytest.mark.parametrize(
    "text",
    [
        "r ~ Gamma(a, scale=b); y[i] ~ Poisson(r*t[i]), i = 1..n; s = sum(y); assume a > b",
        "r ~ Exponential(1); n ~ Poisson(r); y ~ Binomial(n, p); observe n",
        "m ~ Mixture([w, 1], [PointMass(0), Truncated(Normal(0, 1), 0)]); y ~ Density(exp(-abs(y - m))/2)",
    ],
)
def test_a_model_survives_printing_and_pickling(text):
    model = Model(text)
    assert Model(str(model)) == model == pickle.loads(pickle.dumps(model))


def test_names_that_only_look_like_products_or_indices_are_kept():
    assert Model("μ ~ Normal(μp, sd=σμ)").symbols == ("mup", "sigmamu")
    assert "sigma_n" in Model("A ~ Flat(); x[n] ~ Normal(A, sd=sigma_n)").symbols


def test_mutated_models_are_accepted_or_refused_but_never_crash():
    assert list(crashes(random.Random(0), 1500)) == []


def test_a_law_after_an_equals_sign_gets_the_tilde():
    with pytest.raises(ModelError, match=r"Write x ~ Normal"):
        declare("x = Normal(0, 1)")


@pytest.mark.parametrize("index", ["", "[i]"])
def test_typed_noise_is_the_noise_and_keeps_its_own_sign(index):
    text = f"A ~ Uniform(5, 9); x{index} = A + w{index}; w{index} ~ Density(1 - abs(w{index}), -1, 1)"
    model = Model(text)
    assert model.unknowns == ("A",)
    assert model.posterior(x=[5.0] if index else 5.0).mean() == pytest.approx(5 + 1 / 3)
    assert Model(str(model)) == model


def test_a_misspelt_keyword_is_recognised():
    with pytest.raises(ModelError, match="Did you mean assume"):
        declare("x ~ Normal(a, 1); asume a > 0")
