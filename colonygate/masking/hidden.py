"""What was hidden from one reply: paths and counts for the audit log, notices for the caller."""

TEXT_NOTICE = "(text withheld by policy)"
FILE_NOTICE = "(file withheld by policy)"


class Hidden:
    """`removed` and `masked` count by configured path. No member ever holds a value."""

    __slots__ = ("masked", "removed", "rows", "withheld")

    def __init__(self) -> None:
        self.removed: dict[str, int] = {}
        self.masked: dict[str, int] = {}
        self.rows = 0
        self.withheld = 0
