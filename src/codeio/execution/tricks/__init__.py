"""Ways to answer without following the code, and the choice of questions on which none pays."""

from codeio.execution.tricks.thinning import needing_code, spread
from codeio.execution.tricks.trials import best, solving

__all__ = ["best", "needing_code", "solving", "spread"]
