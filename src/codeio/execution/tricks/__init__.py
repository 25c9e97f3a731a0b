"""Ways to answer without following the code, and the choice of questions on which none pays."""

from codeio.execution.tricks.thinning import needing_code, spread
from codeio.execution.tricks.trials import solving

__all__ = ["needing_code", "solving", "spread"]
