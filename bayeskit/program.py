"""The flat form of a formula that the kernels run."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Program:
    """Instructions over registers, each of which holds a block of values, one for each lane.

    The first registers hold the constants, then the uniform inputs (the same in every lane), then the
    varying inputs.

    Attributes
    ----------
    code
        Six C ints for each instruction: the operation, its result's register, three operands, and the
        register in which a sum keeps its work in hand.
    series
        How many arrays of observations the program's loops read.
    outputs
        The registers that hold the results.
    """

    code: bytes
    constants: tuple[float, ...]
    uniform: int
    varying: int
    series: int
    registers: int
    outputs: tuple[int, ...]
