"""The losses that an estimate can minimise."""

from bayeskit.losses.absolute import Absolute
from bayeskit.losses.exponential import ExponentialLoss
from bayeskit.losses.huber import Huber
from bayeskit.losses.linex import Linex
from bayeskit.losses.logistic import LogisticLoss
from bayeskit.losses.loss import LOSSES as LOSSES
from bayeskit.losses.loss import BaseLoss
from bayeskit.losses.loss import require_loss as require_loss
from bayeskit.losses.pinball import Pinball
from bayeskit.losses.squared import Squared
from bayeskit.losses.typed import Loss
from bayeskit.losses.window import Window
from bayeskit.losses.zero_one import ZeroOne

__all__ = [
    "Absolute",
    "BaseLoss",
    "ExponentialLoss",
    "Huber",
    "Linex",
    "LogisticLoss",
    "Loss",
    "Pinball",
    "Squared",
    "Window",
    "ZeroOne",
]
