from enum import IntEnum

class Op(IntEnum):
    LOOP = ...  # the other members are listed in elementwise.pxd
