"""Immutable values declared by annotated parameters: what laws and losses have in common."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

from sympy import Basic, Dummy, Expr, Indexed, S, Symbol

from bayeskit.errors import ModelError
from bayeskit.symbolic import steps
from bayeskit.symbolic.domains import Condition, Domain
from bayeskit.symbolic.parse import suggestion
from bayeskit.symbolic.printing import latex, text

REQUIRED: Any = object()


def same(value: Any) -> Any:
    """The spelling that needs no conversion."""
    return value


def reciprocal(value: Expr) -> Expr:
    """The conversion between a rate and a scale."""
    return 1 / value


@dataclass(frozen=True)
class Parameter:
    """One parameter of a declaration.

    Attributes
    ----------
    name
        The attribute that holds its value.
    spellings
        Each keyword that can give it, with the conversion to that value. The first needs none.
    by_keyword
        Whether books disagree on it, so that its position alone does not say what it means.
    """

    name: str = ""
    domain: Domain = field(default_factory=lambda: Domain("a real number"))
    spellings: Mapping[str, Callable[[Any], Any]] = field(default_factory=dict)
    by_keyword: bool = False
    default: Any = REQUIRED

    @property
    def keyword(self) -> str:
        """The keyword that gives the attribute's value as it is."""
        return next(iter(self.spellings))


def keyword(**spellings: Callable[[Any], Any]) -> Any:
    """Declare a parameter that must be given by one of these keywords."""
    return Parameter(spellings=spellings, by_keyword=True)


def spelt(name: str) -> Any:
    """Declare a parameter whose keyword is taken by a method, such as ``mean``."""
    return Parameter(spellings={name: same})


def name_of(value: Any) -> str | None:
    """The name of a symbol, or of the base of ``x[i]``."""
    return (
        str(value.base) if isinstance(value, Indexed) else value.name if isinstance(value, Symbol) else None
    )


class Declaration:
    """A value built from the parameters that its class annotates with their domains."""

    parameters: ClassVar[tuple[Parameter, ...]] = ()
    #: A sentence that follows the signature in the message for a wrong call.
    advice: ClassVar[str] = ""
    #: The arguments by keyword, in order, as they were spelt.
    arguments: Mapping[str, Any]

    def __init_subclass__(cls) -> None:
        declared = {parameter.name: parameter for parameter in cls.parameters}
        for name, annotation in inspect.get_annotations(cls, eval_str=True).items():
            for domain in getattr(annotation, "__metadata__", ()):
                given = vars(cls).get(name, REQUIRED)
                if not isinstance(given, Parameter):
                    given = Parameter(spellings={name: same}, default=given)
                declared[name] = replace(given, name=name, domain=domain)
        cls.parameters = tuple(declared.values())

    def __init__(self, *positional: Any, **keywords: Any) -> None:
        arguments: dict[str, Any] = {}
        vars(self)["arguments"] = arguments
        for parameter, spelling, given in self._match(positional, keywords):
            arguments[spelling] = value = self._read(parameter, spelling, given)
            _enforce(parameter.domain.condition(self.name, spelling, value))
            vars(self)[parameter.name] = parameter.spellings[spelling](value)
        for condition in self.constraints():
            _enforce(condition)

    def _read(self, parameter: Parameter, spelling: str, given: Any) -> Any:
        try:
            return parameter.domain.read(given)
        except ModelError as error:
            raise ModelError(f"the parameter {spelling} of {self.name}: {error}") from None

    def _match(
        self, positional: tuple[Any, ...], keywords: dict[str, Any]
    ) -> Iterator[tuple[Parameter, str, Any]]:
        """Each parameter with the keyword and the value that give it."""
        known = [spelling for parameter in self.parameters for spelling in parameter.spellings]
        usage = f"Write {self.signature()}.{self.advice}"
        for unknown in (name for name in keywords if name not in known):
            raise ModelError(f"{self.name} has no parameter {unknown}.{suggestion(unknown, known)} {usage}")
        if len(positional) > len(self.parameters):
            raise ModelError(f"{self.name} was given {len(positional)} arguments, which is too many. {usage}")
        for index, parameter in enumerate(self.parameters):
            named = [spelling for spelling in parameter.spellings if spelling in keywords]
            if len(named) + (index < len(positional)) > 1:
                raise ModelError(
                    f"{self.name} was given its {' or '.join(parameter.spellings)} twice. {usage}"
                )
            if named:
                yield parameter, named[0], keywords[named[0]]
            elif index < len(positional):
                spelling = self.meaning(
                    parameter, self._read(parameter, parameter.keyword, positional[index])
                )
                if spelling is None:
                    raise ModelError(self._ambiguity(index, positional, keywords))
                yield parameter, spelling, positional[index]
            elif parameter.default is not REQUIRED:
                yield parameter, parameter.keyword, parameter.default
            else:
                raise ModelError(f"{self.name} lacks its {' or '.join(parameter.spellings)}. {usage}")

    def meaning(self, parameter: Parameter, value: Any) -> str | None:
        """The keyword that a positional argument stands for, or None if there is any doubt."""
        if name_of(value) in parameter.spellings:
            return name_of(value)
        all_agree = len(parameter.spellings) > 1 and value == 1
        return parameter.keyword if all_agree or not parameter.by_keyword else None

    def _ambiguity(self, index: int, positional: tuple[Any, ...], keywords: dict[str, Any]) -> str:
        def call(*texts: object) -> str:
            return f"{self.name}({', '.join([*map(str, texts), *(f'{k}={v}' for k, v in keywords.items())])})"

        spellings, value = self.parameters[index].spellings, positional[index]
        later = [f"{p.keyword}={v}" for p, v in zip(self.parameters, positional, strict=False)][index + 1 :]
        fixes = " or ".join(call(*positional[:index], f"{name}={value}", *later) for name in spellings)
        if len(spellings) == 1:
            return (
                f"books disagree on the order of the parameters in {call(*positional)}. Name them: {fixes}."
            )
        meanings = " or ".join(f"{name} {value}" for name in spellings)
        return f"{call(*positional)} could mean {meanings}. Write {fixes}."

    @classmethod
    def of(cls, *values: Any) -> Self:
        """Build from the attributes' own values, in order: a normal law from its mean and variance."""
        return cls(**{p.keyword: value for p, value in zip(cls.parameters, values, strict=True)})

    @classmethod
    def generic(cls) -> Self:
        """The general member, with a fresh symbol for each parameter."""
        return cls.of(*(Dummy(p.name, **p.domain.facts) for p in cls.parameters))

    @classmethod
    def signature(cls) -> str:
        """How to call it, such as ``Gamma(shape, rate=…|scale=…)``."""
        forms = (
            "|".join(f"{s}=…" for s in p.spellings) if p.by_keyword else p.keyword for p in cls.parameters
        )
        return f"{cls.__name__}({', '.join(forms)})"

    @property
    def name(self) -> str:
        """The name of the class."""
        return type(self).__name__

    @property
    def values(self) -> tuple[Any, ...]:
        """The attributes' values, in the order that :meth:`of` takes."""
        return tuple(getattr(self, parameter.name) for parameter in self.parameters)

    def written(self) -> list[tuple[str | None, Any]]:
        """The arguments to print, each with its keyword if it needs one."""
        pairs = zip(self.parameters, self.arguments.items(), strict=True)
        stated = [(p, *argument) for p, argument in pairs if not (p.by_keyword and argument[1] == p.default)]
        if all(value == p.default for p, _, value in stated):
            return []
        return [(spelling if p.by_keyword else None, value) for p, spelling, value in stated]

    def constraints(self) -> tuple[Condition, ...]:
        """Conditions that tie several parameters together."""
        return ()

    def require(self, holds: Basic, parameter: str, wanted: str) -> Condition:
        """A condition for :meth:`constraints`, which blames one parameter."""
        return Condition(holds, self.name, parameter, self.arguments[parameter], wanted)

    def conditions(self) -> tuple[Condition, ...]:
        """Every condition on the symbols in the arguments, including those that their assumptions settle."""
        pairs = zip(self.parameters, self.arguments.items(), strict=True)
        own = [p.domain.condition(self.name, *argument) for p, argument in pairs] + list(self.constraints())
        inner = [
            each
            for part in _leaves(self.values)
            if isinstance(part, Declaration)
            for each in part.conditions()
        ]
        return (
            *(c for c in own if c.holds is not S.true or (c.assumptions and c.value.free_symbols)),
            *inner,
        )

    @property
    def free_symbols(self) -> set[Basic]:
        """The symbols in the arguments."""
        return set().union(*(leaf.free_symbols for leaf in _leaves(self.values) if leaf is not None))

    def map(self, change: Callable[[Any], Any]) -> Self:
        """The same declaration with ``change`` applied to every expression in it."""

        def visit(value: Any) -> Any:
            if isinstance(value, tuple):
                return tuple(visit(each) for each in value)
            return value.map(change) if isinstance(value, Declaration) else change(value)

        return type(self)(**{spelling: visit(value) for spelling, value in self.arguments.items()})

    def xreplace(self, replacements: Mapping[Any, Any]) -> Self:
        """The same declaration with symbols replaced."""
        return self.map(lambda expr: expr.xreplace(replacements))

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError(f"{self.name} is immutable.")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Declaration) and type(self) is type(other) and self.values == other.values

    def __hash__(self) -> int:
        return hash((self.name, self.values))

    def _sympy_(self) -> Basic:
        written = self.written()
        return steps.law(self.name, *(v for k, v in written if k is None), **{k: v for k, v in written if k})

    def __repr__(self) -> str:
        return text(self)

    def _repr_latex_(self) -> str:
        return f"${latex(self)}$"


def _leaves(values: tuple[Any, ...]) -> Iterator[Any]:
    for value in values:
        yield from _leaves(value) if isinstance(value, tuple) else (value,)


def _enforce(condition: Condition) -> None:
    if condition.holds is S.false:
        raise ModelError(condition.complaint())
