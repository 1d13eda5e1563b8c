"""The terms of a number, a date, a time or a vector: a line, and indicators for what does not lie on it."""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from margrave.arrays import Floats
from margrave.tables.columns.column import Column
from margrave.tables.terms.operations import Choose, Scale, Spread, calendar_part
from margrave.tables.terms.term import Lesson, Term

_TAIL_GAP = 5  # times the range of the nearer values
_ROWS_TO_JUDGE_TAILS = 10
_ROWS_OF_A_CODE, _CODES_IN_A_TAIL = 3, 4
_NINES = re.compile("-9+[0-9]?")
_ROWS_PER_INDICATOR, _ROWS_FOR_INDICATORS = 50, 2000
_FEW_VALUES = 16
_SPIKE_SHARE = 0.1
_ROWS_PER_PERIOD = 20
_DAYS_A_CYCLE = {"month": 365, "weekday": 7, "hour": 1}
_PERIODS = {
    "month": "_ January February March April May June July August September October November December".split(),  # noqa: SIM905
    "weekday": "_ Monday Tuesday Wednesday Thursday Friday Saturday Sunday".split(),  # noqa: SIM905
    "hour": [f"hour {hour}" for hour in range(24)],
}


class Spectrum:
    """The distinct values of a column in rising order, without its codes, and the rows that have each."""

    rows: Floats

    def __init__(self, values: Floats, counts: Floats, codes: tuple[float, ...] = ()) -> None:
        kept = ~np.isnan(values) & ~np.isin(values, codes)
        if (counts == 1).all():
            self.values, self.rows = np.unique(values[kept], return_counts=True)
        else:
            self.values, positions = np.unique(values[kept], return_inverse=True)
            self.rows = np.bincount(positions, counts[kept])

    def bounds(self) -> tuple[float, float]:
        """Beyond these lie the tails, where there are any. Most columns have none, and stay exactly linear."""
        return -_upper_bound(-self.values[::-1], self.rows[::-1]), _upper_bound(self.values, self.rows)

    def codes(self) -> tuple[float, ...]:
        """The repeated values of a tail that has few, or one that is most of it; or negative ones, all like -9999."""
        low, high = self.bounds()
        codes = np.zeros(len(self.values), bool)
        for tail in (self.values < low, self.values > high):
            stands_out = (tail.sum() <= _CODES_IN_A_TAIL) | (2 * self.rows > self.rows[tail].sum())
            codes |= tail & stands_out & (self.rows >= _ROWS_OF_A_CODE)
        if all(_NINES.fullmatch(f"{value:.15g}") for value in self.values[self.values < 0][:_FEW_VALUES]):
            codes |= (self.values < 0) & (self.rows >= _ROWS_OF_A_CODE) & (self.values[-1:] > 0).any()
        return tuple(self.values[codes].tolist())

    def common(self) -> tuple[float, ...]:
        """A few whole numbers, or a spike such as zero among amounts. Their effect seldom lies on the line."""
        total = self.rows.sum()
        if len(self.values) <= 2 or total < _ROWS_FOR_INDICATORS:
            return ()
        are_few = len(self.values) <= _FEW_VALUES and (self.values == np.round(self.values)).all()
        return tuple(self.values[self.rows >= (_ROWS_PER_INDICATOR if are_few else _SPIKE_SHARE * total)].tolist())


def _upper_bound(values: Floats, rows: Floats) -> float:
    """One range past the last value before a wide gap, if most values, or three rows in four, lie before it."""
    if len(values) < 3 or rows.sum() < _ROWS_TO_JUDGE_TAILS:
        return np.inf
    halves, last = values / 2, np.arange(len(values) - 1)  # halved, so that differences cannot overflow
    first = (last + 1) // 3  # The lowest values may be a tail too.
    ranges, below = halves[last] - halves[first], np.cumsum(rows)
    most = (2 * (last + 1) > len(values)) | (below[last] - below[first] > 3 * (below[-1] - below[last]))
    gaps = np.flatnonzero((np.diff(halves) / _TAIL_GAP > ranges) & (ranges > 0) & most)
    return float(values[gaps[0]] + 2 * ranges[gaps[0]]) if len(gaps) else np.inf


def number_terms(column: Column, values: Floats, lesson: Lesson) -> tuple[Column, list[Term]]:
    style = lesson.style
    as_given = style.textbook or (column.kind == "number" and not style.scale)
    if column.terms is None:
        cycles = () if style.textbook else _cycles(column, values)
        column = replace(column, terms=("line", *["tails"] * (not as_given and column.kind != "time"), *cycles))
    terms, spectrum = column.terms or (), None
    if column.kind == "number" and not as_given and None in (column.special, column.indicators):
        spectrum = Spectrum(values, lesson.counts, column.special or ())
        if column.special is None and (codes := spectrum.codes()):
            column, spectrum = replace(column, special=codes), Spectrum(values, lesson.counts, codes)
        if column.indicators is None and style.degree == 1:
            column = replace(column, indicators=spectrum.common())
    column = replace(column, special=column.special or (), indicators=column.indicators or ())
    bounds = -np.inf, np.inf
    if "tails" in terms:
        if extremes := style.extremes.get(column.name, ()):
            spectrum = Spectrum(np.append(values, extremes), np.append(lesson.counts, [1, 1]), column.special or ())
        bounds = (spectrum or Spectrum(values, lesson.counts, column.special or ())).bounds()
    made = [_line(column, values, lesson, *bounds)] * ("line" in terms) + [_indicators(column, values, *bounds)]
    made += [_periods(column, values, lesson.counts, part) for part in _DAYS_A_CYCLE if part in terms]
    return column, [term for term in made if term.width]


def vector_terms(column: Column, values: Floats, lesson: Lesson) -> tuple[Column, list[Term]]:
    present = ~np.isnan(values[:, 0])
    moments = np.array([mean_and_deviation(element, lesson.weights[present]) for element in values[present].T.copy()])
    centre, scale = lesson.standardising(*moments.T)
    term = Term(column.name, Spread(column.name, centre, scale), (f"{column.name} is missing",))
    return replace(column, terms=("vector",)), [replace(term, detail=f"{column.size:,} numbers")]


def mean_and_deviation(values: Floats, weights: Floats) -> tuple[float, float]:
    """The deviation of a constant is given as 1."""
    if not len(values) or (low := values.min()) == (high := values.max()):
        return float(values[:1].sum()), 1.0
    # A power of two changes no digit, and keeps the squares of very large or very small values in range.
    size, shares = np.ldexp(1.0, np.frexp(max(-low, high))[1] - 1), weights / weights.sum()
    mean = (values / size * shares).sum()
    deviation = np.sqrt(((values / size - mean) ** 2 * shares).sum())
    return float(mean * size), float(deviation * size) or 1.0


def shown_value(value: float, kind: str, digits: int = 15) -> str:
    if kind == "date":
        return str(np.datetime64(round(value * 86400), "s")).removesuffix("T00:00:00").replace("T", " ")
    return str(np.datetime64(round(value * 3600), "s"))[11:] if kind == "time" else f"{value:.{digits}g}"


def _line(column: Column, values: Floats, lesson: Lesson, low: float, high: float) -> Term:
    codes = column.special or ()
    ordinary = (values >= low) & (values <= high) & ~np.isin(values, codes)
    mean, deviation = mean_and_deviation(values[ordinary], lesson.weights[ordinary])
    # Days since 1970 are our own unit, so they are standardised even where the user's numbers are not.
    centre, scale = (mean, deviation) if column.kind == "date" else lesson.standardising(mean, deviation)
    name = column.name + {"date": " (days)", "time": " (hours)"}.get(column.kind, "")
    detail = "trend" if column.kind != "number" else "standardised" if lesson.style.scale else "as it is"
    detail = f"in {column.unit}, {detail}" if column.unit else detail
    return Term(column.name, Scale(column.name, mean, centre + 0.0, scale, low, high, codes), (name,), detail)


def _indicators(column: Column, values: Floats, low: float, high: float) -> Term:
    name, codes, marks = column.name, column.special or (), column.indicators or ()
    keys, edges = tuple(sorted({*codes, *marks})), tuple(edge for edge in (low, high) if np.isfinite(edge))
    below, above = (shown_value(edge, column.kind, 6) if np.isfinite(edge) else "" for edge in (low, high))
    names = [f"{name} = {key:.12g}" for key in keys] + [f"{name} under {below}"] * bool(below) + [""]
    names += [f"{name} {above} and over"] * bool(above) + [f"{name} is missing" * bool(np.isnan(values).any())]
    details = {
        f"code {', '.join(f'{code:.12g}' for code in codes)} flagged": codes,
        f"capped and flagged below {below}": below,
        f"capped and flagged from {above}": above,
        f"an indicator for each of {len(marks)} common values": len(marks) > 1,
        f"an indicator for the value {sum(marks):.6g}": len(marks) == 1,
        "missing values flagged": names[-1],
    }
    choice = Choose.indicators(name, list(map(bool, names)), keys=keys, edges=edges)
    return Term(name, choice, tuple(filter(None, names)), ", ".join(text for text in details if details[text]))


def _cycles(column: Column, values: Floats) -> Iterator[str]:
    if column.kind == "time":
        yield "hour"
    elif column.kind == "date" and len(days := np.unique(values[~np.isnan(values)])):
        # Until a cycle has come round again, its indicators would only mark periods of the past.
        for part, period in _DAYS_A_CYCLE.items():
            is_accident = part == "weekday" and (np.diff(days) >= 28).all()  # of a monthly date
            if np.ptp(days) >= 1.5 * period and not is_accident and np.ptp(calendar_part(days, part)):
                yield part


def _periods(column: Column, values: Floats, counts: Floats, part: str) -> Term:
    present, is_time = ~np.isnan(values), column.kind == "time"
    periods = values[present].astype(np.intp) if is_time else calendar_part(values[present], part)
    common = np.bincount(periods, counts[present], 24) >= _ROWS_PER_PERIOD
    keys = np.flatnonzero(common & (common.sum() > 1)).tolist()
    if is_time:
        choice = Choose.indicators(column.name, np.isin(range(25), keys), edges=tuple(map(float, range(1, 24))))
    else:
        choice = Choose.indicators(column.name, [True] * len(keys) + [False] * 2, keys=tuple(keys), part=part)
    return Term(column.name, choice, tuple(period_name(column.name, part, key) for key in keys), part)


def period_name(column: str, part: str, key: int) -> str:
    return f"{column} {dict(month='in', weekday='on', hour='at')[part]} {_PERIODS[part][key]}"  # noqa: C408
