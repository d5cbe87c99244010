from enum import IntEnum

class Special(IntEnum):
    TAN = ...  # the other members are listed in special.pxd
