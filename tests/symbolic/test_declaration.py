from __future__ import annotations

import pytest

from bayeskit import ModelError
from bayeskit.symbolic.declaration import Declaration
from bayeskit.symbolic.domains import Positive


class Postponed(Declaration):
    scale: Positive


def test_postponed_annotations_still_declare_parameters():
    assert Postponed(2).scale == 2
    with pytest.raises(ModelError, match="must be positive"):
        Postponed(-2)
