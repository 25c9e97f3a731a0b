"""The failure that costs one file, row or function, and stops nothing."""


class Unusable(Exception):
    """Its reason and detail go into a Drop."""

    def __init__(self, reason: str, detail: str = "") -> None:
        super().__init__(reason, detail)
        self.reason, self.detail = reason, detail
