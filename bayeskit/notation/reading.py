"""Statements to variables: the same laws and symbols that a user can build in Python."""

from collections.abc import Iterable
from dataclasses import replace
from operator import methodcaller

from sympy import And, Basic, Expr, Indexed, IndexedBase, MatrixSymbol, Symbol
from sympy.logic.boolalg import Boolean

from bayeskit.errors import ModelError
from bayeskit.families import Law
from bayeskit.families.law import Scalar
from bayeskit.notation.assumptions import mapped
from bayeskit.notation.calls import argument_ranks, read_law
from bayeskit.notation.declaration import Condition, Declaration, Range, Statistic, Variable, name_of
from bayeskit.notation.noise import without_noise
from bayeskit.notation.shapes import Ranks, size_symbols
from bayeskit.notation.statements import Statement, read_statements
from bayeskit.symbolic.parse import REDUCTIONS, Builder, position
from bayeskit.symbolic.parse_limits import MAX_DEPTH
from bayeskit.symbolic.parse_tree import Node


def read_model(text: str) -> tuple[Declaration, frozenset[str]]:
    """What the text declares, with every variable still listed as observed, and the names observed."""
    statements, observed = without_noise(read_statements(text))
    reader = _Reader(statements)
    variables = tuple(reader.variable(each) for each in statements if each.kind == "~")
    assumed = [part for each in statements if each.kind == "assume" for part in reader.assumption(each.body)]
    for each in statements:
        if each.kind == "observe":
            if each.body.text not in {variable.name for variable in variables}:
                raise each.body.error("observe takes the name of a random variable.")
            observed |= {each.body.text}
    declared = Declaration(
        unknowns=(),
        observed=variables,
        conditions=tuple(
            Condition(relation, f"the model assumes {relation}", assumed=True) for relation in assumed
        ),
        definitions=reader.definitions(),
        statistics=tuple(reader.statistics.values()),
        ranges=tuple(reader.ranges.values()),
        rows=tuple(reader.rows.items()),
    )
    return _with_indexed_priors_whole(declared), observed


def _with_indexed_priors_whole(draft: Declaration) -> Declaration:
    """``b[j] ~ law, j = 1..p``, used as the vector ``b``, is one vector of p independent components."""
    for variable in draft.observed:
        over, symbol = variable.range, variable.symbol
        alone = sum(other.range == over for other in draft.observed) == 1
        if over and symbol.is_Matrix and alone and isinstance(variable.law, Scalar):
            if any(x.has(over.position) for x in variable.inputs):
                raise variable.error(f"the components of {variable.name} must share one law.")
            draft = replace(
                draft,
                observed=tuple(replace(v, range=None) if v is variable else v for v in draft.observed),
                ranges=tuple(each for each in draft.ranges if each != over),
                rows=tuple(row for row in draft.rows if row[1] != over),
            )
            return _with_indexed_priors_whole(
                mapped(draft, methodcaller("xreplace", {symbol.rows: over.size}))
            )
    return draft


def _references(nodes: Iterable[Node]) -> list[Node]:
    return [part for node in nodes for part in node.walk() if part.kind in ("name", "index")]


def _is_reduction(node: Node) -> bool:
    return node.kind == "call" and node.text in REDUCTIONS and len(node.args) == 1


class _Reader(Builder):
    """Builds expressions in which names mean what the model's other statements say."""

    def __init__(self, statements: list[Statement]) -> None:
        super().__init__({})
        self._statements = statements
        self._targets = _by_target(statements)
        self._bodies = {each.target: each.body for each in statements if each.kind == "="}
        self._check_shorthands()
        self._letters = self._index_letters()
        self._ranks = self._find_ranks()
        self._own: Expr | None = None
        self.statistics: dict[str, Statistic] = {}
        self.rows: dict[str, Range] = {}
        self.ranges: dict[str, Range] = {}
        self.ranges = {letter: self._range(letter) for letter in sorted(set(self._letters.values()))}

    def variable(self, statement: Statement) -> Variable:
        """The variable of a ``~`` statement."""
        self._own = self.meaning(Node("name", statement.target, (), statement.body.line))
        if self._own.is_Matrix and (
            self._own.cols != 1 or statement.target in {n.text for n in _references([statement.body])}
        ):
            raise statement.body.error(
                f"{statement.target} is used as an array, but a random variable can only be a number, or a "
                f"vector with a named law."
            )
        law: Law = read_law(statement.body, self, self._bodies.keys() - self._letters.keys())
        if statement.shift is not None:
            shift = self.build(statement.shift)
            if not isinstance(shift, Expr) or shift.is_Matrix != self._own.is_Matrix:
                raise statement.shift.error(
                    "the noise and what it is added to must both be numbers, or both vectors."
                )
            law = law.shifted(shift)
        symbol, self._own = self._own, None
        return Variable(symbol, law, self.ranges.get(statement.letter or ""), statement.body.line)

    def assumption(self, node: Node) -> tuple[Boolean, ...]:
        """The relations of an ``assume`` statement."""
        relation = self.build(node)
        if not isinstance(relation, Boolean) or relation.is_Symbol:
            raise node.error("assume takes a comparison, as in assume A > 0.")
        if relation == False:  # noqa: E712 (SymPy's false)
            raise node.error("this assumption is never true.")
        return tuple(part for part in And.make_args(relation) if part.free_symbols)

    def definitions(self) -> tuple[tuple[str, Basic], ...]:
        """The value of each constant and shorthand."""
        values = {
            name: self.build(Node("name", name, (), body.line))
            for name, body in self._bodies.items()
            if name not in self._letters
        }
        return tuple((name, value) for name, value in values.items() if name not in self.statistics)

    def meaning(self, node: Node) -> Basic:
        name, rank = node.text, self._ranks.get(node.text, "number")
        if name in self._bodies:
            body = self._bodies[name]
            value = self._statistic(body, name) if _is_reduction(body) else self.build(body)
        elif rank != "number":
            rows, columns = size_symbols(name)
            value = MatrixSymbol(name, rows, columns if rank == "matrix" else 1)
            if name in self._letters:
                self.rows[name] = self.ranges[self._letters[name]]
        elif name in self._letters:
            value = IndexedBase(Symbol(name, real=True))[position(self._letters[name])]
        else:
            value = Symbol(name, real=True)
        self.names[name] = value
        return value

    def _name(self, node: Node) -> Basic:
        if self._own is not None and node.text == name_of(self._own):
            return self._own
        if node.text in self._letters.values() and node.text not in self._bound:
            raise node.error(
                f"the index {node.text} cannot stand alone. Use a covariate such as t[{node.text}]."
            )
        # Other letters are left alone: sigma_n, beside x[n], is usually the noise's.
        stem, _, letter = node.text.rpartition("_")
        if (
            stem
            and letter in ("i", "j")
            and letter in self._letters.values()
            and node.text not in self._targets
        ):
            raise node.error(
                f"{node.text} would be one number for all the observations. "
                f"Write {stem}[{letter}], or rename it."
            )
        return super()._name(node)

    def _index(self, node: Node) -> Basic:
        body = self._bodies.get(node.text)
        if body is not None and body.kind == "list" and node.args[:1] and node.args[0].kind == "name":
            raise node.error(
                f"pass the values of {node.text}[{node.args[0].text}] as data, not in the model."
            )
        return super()._index(node)

    def _call(self, node: Node) -> Basic:
        return self._statistic(node, None) if _is_reduction(node) else super()._call(node)

    def _statistic(self, node: Node, name: str | None) -> Symbol:
        term, index = self.reduced(node)
        if index.name not in self.ranges:
            raise node.error("a count of observations cannot be a statistic.")
        for known in self.statistics.values():
            if name is None and (known.reduction, known.term) == (node.text, term):
                return known.symbol
        name = name or (
            f"{name_of(term)}_{node.text}" if isinstance(term, Indexed) else f"S{len(self.statistics) + 1}"
        )
        self.statistics[name] = Statistic.of(name, node.text, term, self.ranges[index.name])  # type: ignore[arg-type]
        return self.statistics[name].symbol

    def _check_shorthands(self) -> None:
        """Refuse a shorthand that nothing uses, or that is defined by itself."""
        needs = {name: {node.text for node in _references([body])} for name, body in self._bodies.items()}
        used = {node.text for each in self._statements for node in _references(each.parts)}
        for name, body in self._bodies.items():
            is_count = name == "N" and any(each.letter and not each.size for each in self._statements)
            if name not in used and not _is_reduction(body) and not is_count:
                raise body.error(f"nothing uses {name}. Check its spelling, or remove it.")
        for _ in range(MAX_DEPTH // 3):
            needs = {name: inner for name, inner in needs.items() if not inner.isdisjoint(needs)}
        for name in needs:
            raise self._bodies[name].error(
                f"{name} is defined by itself, or by over {MAX_DEPTH // 3} shorthands in turn."
            )

    def _index_letters(self) -> dict[str, str]:
        letters = {each.target: each.letter for each in self._statements if each.letter}
        for node in _references(part for each in self._statements for part in each.parts):
            if node.kind == "index" and len(node.args) == 1 and node.args[0].kind == "name":
                letter, target = node.args[0].text, self._targets.get(node.text)
                if letters.setdefault(node.text, letter) != letter:
                    raise node.error(
                        f"{node.text} has two indices, {letters[node.text]} and {letter}. Use one."
                    )
                if target and target.kind == "~" and not target.letter:
                    raise node.error(
                        f"{node.text} is declared without an index, but used as {node.text}[{letter}]."
                    )
        for name in letters.keys() & letters.values() | self._targets.keys() & letters.values():
            raise ModelError(f"{name} is an index, so it cannot name anything else. Rename one of them.")
        return letters

    def _find_ranks(self) -> dict[str, str]:
        laws = [(each, *argument_ranks(each.body)) for each in self._statements if each.kind == "~"]
        ranks = Ranks(self._bodies, (each.target for each, rank, _ in laws if rank == "number"))
        wanted = [pair for _, _, arguments in laws for pair in arguments]
        wanted += [(each.shift, rank) for each, rank, _ in laws if each.shift]
        ranks.found |= {each.target: rank for each, rank, _ in laws if rank != "number"}
        # What is plainly a number is settled first, so that a product can tell which factor is the array.
        for node, rank in sorted(wanted, key=lambda pair: pair[1] != "number"):
            ranks.expect(node, rank)
        return dict(ranks.found)

    def _range(self, letter: str) -> Range:
        own = [each for each in self._statements if each.letter == letter]
        sizes = {self.build(each.size): each.size for each in own if each.size}
        at = next(iter(own or self._statements)).body
        if not own:
            raise at.error(f"no observations are declared with the index {letter}. Write x[{letter}] ~ ....")
        if not sizes:
            example = f"{own[0].target}[{letter}] ~ ..., {letter} = 1.."
            laws = _references(part for each in self._statements if each.kind == "~" for part in each.parts)
            if len(set(self._letters.values())) > 1:
                raise at.error(f"with two indices, each needs its own count. Write {example}n{letter}.")
            if (
                any(node.text == "N" for node in laws)
                or self._targets.get("N", own[0]._replace(kind="=")).kind == "~"
            ):
                raise at.error(
                    f"N could be the number of observations or something else. Write {example}N if it is "
                    f"that number, and {example}n if it is not."
                )
            node = Node("name", "N", (), at.line)
            sizes = {self.build(node): node}
        size, node = sizes.popitem()
        if sizes or not (size.is_Symbol or (size.is_Integer and size > 0)):
            raise node.error(f"the index {letter} needs one count: a name, or a whole number from 1.")
        return Range(position(letter), size)


def _by_target(statements: list[Statement]) -> dict[str, Statement]:
    targets: dict[str, Statement] = {}
    for each in statements:
        if each.target and targets.setdefault(each.target, each) is not each:
            raise each.body.error(
                f"{each.target} is already declared on line {targets[each.target].body.line}."
            )
    if not any(each.kind == "~" for each in statements):
        raise ModelError(
            "the model has no random variable. Write, for example, p ~ Beta(1, 1); y ~ Binomial(N, p)."
        )
    return targets
