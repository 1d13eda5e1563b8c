"""Numbers as people read them. A figure that does not exist is a dash."""

MISSING = "–"


def percent(share: float | None) -> str:
    """Never rounded up to 100% or down to 0%, which would claim too much."""
    if share is None:
        return MISSING
    if 0 < share < 0.0005:
        return "<0.1%"
    return ">99.9%" if 0.9995 <= share < 1 else f"{share:.1%}"


def figure(value: float | None, digits: int = 3) -> str:
    if value is None:
        return MISSING
    return f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e9 else f"{value:.{digits}g}"


def significant(value: float | None, digits: int = 3) -> str:
    """A figure with its trailing zeros, for columns of them."""
    return f"{value:#.{digits}g}" if value and abs(value) < 10 ** (digits - 1) - 0.5 else figure(value, digits)


def amount(total: float) -> str:
    """A number of rows, or their total weight."""
    return f"{total:,.0f}" if total == round(total) else figure(total)


def p_value(value: float | None) -> str:
    if value is None:
        return MISSING
    return "<0.001" if value < 0.001 else f"{value:.3f}"


def measure(value: float | None, name: str) -> str:
    """Shares of rows are percentages. Areas, distances and losses are plain numbers."""
    if value is not None and name in ("roc_auc", "average_precision", "ks", "log_loss", "brier"):
        return f"{value:.3f}"
    return percent(value)
