"""From a graph to a Program: what is computed where, in which order, and in which register."""

from array import array
from collections.abc import Callable, Iterable, Sequence
from itertools import groupby

from bayeskit.compile.functions import EXPANSIONS
from bayeskit.compile.graph import ONE, SUMS, ZERO, Node, apply, in_order, rewritten, select
from bayeskit.kernels.elementwise import Op
from bayeskit.program import Program

_CODES: dict[str, int] = {member.name.lower(): member.value for member in Op}
_SUMS = {op: op.replace("sum", "accumulate") for op in SUMS}

# An operation, the node whose register it writes, and the nodes whose registers it reads.
_Step = tuple[str, Node, tuple[Node, ...]]


def expanded(outputs: Iterable[Node]) -> list[Node]:
    """The outputs in the kernels' own operations."""
    return rewritten(outputs, _expansion)


def _expansion(node: Node, args: list[Node]) -> Node | None:
    if node.op in EXPANSIONS:
        return expanded([EXPANSIONS[node.op](*args)])[0]
    if node.op == "logaddexp":
        high, low = apply("max", *args), apply("min", *args)
        return select(abs(high) < float("inf"), high + apply("log1p", apply("exp", low - high)), high)
    if node.op == "loose_total" and args[0].series:
        return _one_log(args[0])
    if node.op == "total" and args[0].series:
        return apply("sum", args[0])
    return None


def _one_log(term: Node) -> Node:
    """A sum in which any log1p terms become the log of one product."""
    if term.op == "log1p" and term.args[0].nonnegative:
        return _log_of_product(term.args[0])
    if term.op == "add" and all(arg.series for arg in term.args):
        return _one_log(term.args[0]) + _one_log(term.args[1])
    return apply("sum", term)


def _log_of_product(term: Node) -> Node:
    """The sum of log1p(term), with as much of the term as the kernel can form on the way."""
    varying, other = sorted(term.args, key=lambda arg: not arg.series) if term.op == "mul" else (term, ONE)
    if varying.op != "square":
        return apply("sum_log1p", varying, other)
    [root] = varying.args
    ends = sorted(root.args, key=lambda arg: not arg.series) if root.op == "sub" else (root, ZERO)
    return apply("sum_log1p_square", *ends, other)


def hoisted(outputs: Iterable[Node], is_fixed: Callable[[Node], bool]) -> list[Node]:
    """The largest parts of the outputs that are fixed, and so can be computed once for many lanes."""

    def is_part(node: Node) -> bool:
        return not node.series and is_fixed(node)

    return [node for node in in_order(outputs, is_part) if is_part(node) and node.value is None]


def emit(
    outputs: Sequence[Node],
    uniform: Sequence[Node] = (),
    varying: Sequence[Node] = (),
    series: Sequence[str] = (),
) -> Program:
    """The program for expanded outputs. Any node may be declared an input."""
    given = {*uniform, *varying}
    nodes = [node for node in in_order(outputs, given.__contains__) if node not in given]
    constants = [node for node in nodes if node.value is not None]
    shared = {*constants, *uniform}
    steps = _scheduled(_fused([node for node in nodes if node.value is None], outputs), shared)
    registers = _Registers([*constants, *uniform, *varying], steps, outputs)
    code = array("i")
    for position, (op, result, operands) in enumerate(steps):
        if op == "loop":
            length = next(k for k, step in enumerate(steps[position + 1 :]) if step[0] == "end")
            code.extend((_CODES[op], 0, series.index(min(result.args[0].series)), length, 0, 0))
            registers.reserve(operands)
        elif op == "load":
            register = registers.take(result)
            code.extend((_CODES[op], register, series.index(str(result.label)), register, register, 0))
        elif op != "end":
            read = [registers.of[operand] for operand in operands]
            code.extend((_CODES[op], registers.take(result), *(read + read[:1] * 3)[:4]))
        registers.release(position)
    return Program(
        code.tobytes(),
        tuple(node.value or 0.0 for node in constants),
        len(uniform),
        len(varying),
        len(series),
        registers.count,
        tuple(registers.of[output] for output in outputs),
    )


def _fused(nodes: list[Node], outputs: Sequence[Node]) -> list[_Step]:
    """Each node as a step, with a product that only one sum uses folded into that sum."""
    uses = dict.fromkeys(nodes, 0)
    for operand in (*outputs, *(arg for node in nodes for arg in node.args)):
        if operand in uses:
            uses[operand] += 1
    steps: dict[Node, _Step] = {}
    for node in nodes:
        steps[node] = (node.op, node, node.args)
        for product, other in (node.args, node.args[::-1]) if node.op == "add" else ():
            if product.op == "mul" and uses.get(product) == 1 and product.series == node.series:
                del steps[product]
                steps[node] = ("mul_add", node, (*product.args, other))
                break
    return list(steps.values())


def _scheduled(steps: list[_Step], shared: set[Node]) -> list[_Step]:
    """The steps in order. Sums that can share a pass over the same observations do."""
    depth: dict[Node, int] = {}
    for op, node, operands in steps:
        depth[node] = max((depth.get(operand, 0) for operand in operands), default=0) + (op in _SUMS)
    inner = {node: step for step in steps if (node := step[1]).series}
    outer = [step for step in steps if not step[1].series]
    ordered: list[_Step] = []
    # At each depth the sums come first: the other steps there may use them.
    for (_, plain), group in groupby(
        sorted(outer, key=lambda step: (depth[step[1]], step[0] not in _SUMS)),
        key=lambda step: (depth[step[1]], step[0] not in _SUMS),
    ):
        if plain:
            ordered.extend(group)
        else:
            for sums in _by_observations(list(group)):
                ordered.extend(_loop(sums, inner, shared))
    return ordered


def _by_observations(sums: list[_Step]) -> list[list[_Step]]:
    """Sums in groups that have a series in common, and so a length."""
    groups: list[tuple[frozenset[str], list[_Step]]] = []
    for step in sums:
        names = frozenset[str]().union(*(term.series for term in step[2]))
        met = [group for group in groups if group[0] & names]
        groups = [group for group in groups if not group[0] & names]
        groups.append((names.union(*(g[0] for g in met)), [*(s for g in met for s in g[1]), step]))
    return [group for _, group in groups]


def _loop(sums: list[_Step], inner: dict[Node, _Step], shared: set[Node]) -> list[_Step]:
    body: list[_Step] = []
    done: set[Node] = set()
    outside: list[Node] = []

    def within(node: Node) -> Node:
        """The node as the loop sees it: a value for each lane is first spread over the observations."""
        if node.series or node in shared:
            return node
        spread = apply("spread", node)
        if spread not in done:
            done.add(spread)
            outside.append(node)
            body.append(("spread", spread, (node,)))
        return spread

    kept: list[Node] = []
    for op, total, terms in sums:
        for node in in_order(terms, lambda node: not node.series or node in done):
            if node in inner and node not in done:
                done.add(node)
                own_op, _, operands = inner[node]
                body.append(("load" if own_op == "series" else own_op, node, tuple(map(within, operands))))
        lost = apply("lost", total)
        kept += [total, lost]
        body.append((_SUMS[op], total, (*map(within, (terms * 3)[:3]), lost)))
    return [("loop", sums[0][1], tuple(kept)), *body, ("end", sums[0][1], (*kept, *outside))]


class _Registers:
    """Gives each result a register, and takes it back after the result's last use."""

    def __init__(self, inputs: list[Node], steps: list[_Step], outputs: Sequence[Node]) -> None:
        self.of = {node: register for register, node in enumerate(inputs)}
        self.count = len(inputs)
        self._free: list[int] = []
        self._expiring: list[list[Node]] = [[] for _ in steps]
        needed = {*inputs, *outputs}
        for position in reversed(range(len(steps))):
            op, result, operands = steps[position]
            # Two loops may compute the same node, each for itself.
            if result.series or op == "spread":
                needed.discard(result)
            self._expiring[position] = [node for node in dict.fromkeys(operands) if node not in needed]
            needed.update(operands)

    def take(self, node: Node) -> int:
        if node not in self.of:
            self.of[node] = self._free.pop() if self._free else self.count
            self.count = max(self.count, self.of[node] + 1)
        return self.of[node]

    def reserve(self, nodes: Iterable[Node]) -> None:
        for node in nodes:
            self.take(node)

    def release(self, position: int) -> None:
        self._free.extend(self.of.pop(node) for node in self._expiring[position])
