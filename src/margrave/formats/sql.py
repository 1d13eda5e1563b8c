"""A linear table model as one SQL query, which returns the columns of `predict`."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations

from margrave.arrays import Floats
from margrave.errors import InputError
from margrave.formats.level_spellings import plain_forms
from margrave.formats.operations import require_operations
from margrave.formats.sql_cells import Step, calendar_part, reading_steps
from margrave.formats.sql_dialects import DIALECTS, Dialect, identifier, real
from margrave.scoring.linear import LinearMachine
from margrave.tables.columns.column import Column
from margrave.tables.model import TableModel
from margrave.tables.terms.encoder import Encoder, plain_encoder
from margrave.tables.terms.operations import Choose, Multiply, Scale

MAX_COLUMNS = 1600  # PostgreSQL's limit for a table

# PostgreSQL raises an error where exp would overflow or round to 0.
_LARGEST_EXPONENT = 700
# Databases limit the depth of an expression, so long sums are bracketed in groups.
_TERMS_PER_GROUP = 64


class _Query:
    """A chain of SELECTs, each of which sees only the one before."""

    def __init__(self, dialect: Dialect, table: str, keep: Sequence[str]) -> None:
        self.dialect = dialect
        self._source = ".".join(map(identifier, table.split("."))) + " AS input"
        self._kept = {name: _input(name) for name in keep}
        self._stages: list[str] = []

    def stage(self, prefix: str, expressions: Sequence[str], carry: Sequence[str] = ()) -> list[str]:
        """The names of the expressions in the next stage, which also sees those in `carry`."""
        names = [f"{prefix}{number}" for number in range(1, len(expressions) + 1)]
        kept = {name: f"kept{number}" for number, name in enumerate(self._kept, 1)}
        columns = [*zip(self._kept.values(), kept.values(), strict=True), *zip(expressions, names, strict=True)]
        select = self._select([*columns, *((name, name) for name in carry)]) + self.dialect.fence
        self._source, self._kept = f"margrave_{len(self._stages) + 1}", kept
        self._stages.append(f"{self._source} AS (\n{select}\n)")
        return names

    def text(self, outputs: dict[str, str]) -> str:
        if clash := self._kept.keys() & outputs.keys():
            raise InputError(f"the output has its own column named {clash.pop()!r}")
        select = self._select([(value, identifier(name)) for name, value in (self._kept | outputs).items()])
        return "WITH " + ",\n".join(self._stages) + f"\n{select}\n"

    def _select(self, columns: list[tuple[str, str]]) -> str:
        if len(columns) > MAX_COLUMNS:
            raise InputError(f"it needs {len(columns):,} columns at once, and the limit is {MAX_COLUMNS:,}")
        lines = ",\n".join(f"  {name}" if value == name else f"  {value} AS {name}" for value, name in columns)
        return f"SELECT\n{lines}\nFROM {self._source}"


def to_sql(model: TableModel, dialect: str, table: str, keep: Sequence[str]) -> bytes:
    machine = model.scorer.machine
    if dialect not in DIALECTS:
        raise InputError(f"the dialect must be one of {', '.join(DIALECTS)}, not {dialect!r}")
    if not all(table.split(".")):
        raise InputError(f"{table!r} is not the name of a table")
    if not isinstance(machine, LinearMachine):
        raise InputError("a query can hold only a linear model, and this is a kernel SVM; ONNX can hold it")
    if model.scorer.scheme == "ovo" and model.has_probabilities:
        raise InputError("one-vs-one probabilities need a system of equations solved for each row; ONNX can do that")
    query, encoder = _Query(DIALECTS[dialect], table, keep), _named_columns(model)
    if dialect != "postgres" and len({name.encode().lower() for name in encoder.names}) < len(encoder.names):
        raise InputError(f"two column names differ only in case, which {dialect} ignores")
    decisions = query.stage("z", _scores(query, model, machine, encoder))
    if model.scorer.scheme == "ovo":
        decisions = query.stage("v", _votes(decisions, len(model.classes)))
    return query.text(_outputs(query, model, decisions)).encode()


def _named_columns(model: TableModel) -> Encoder:
    if isinstance(model.encoder, Encoder):
        return model.encoder
    if model.encoder.width > MAX_COLUMNS:
        raise InputError(f"it has {model.encoder.width:,} input columns, and the limit is {MAX_COLUMNS:,}")
    return plain_encoder([f"column_{k + 1}" for k in range(model.encoder.width)], model.encoder.scale.tolist())


def _input(name: str) -> str:
    # Unqualified, the quoted name of an absent column would be a string to SQLite.
    return f"input.{identifier(name)}"


def _values(query: _Query, steps_of: dict[str, list[Step]]) -> dict[str, str]:
    values = list(map(_input, steps_of))
    for depth in range(max(map(len, steps_of.values()))):
        pairs = zip(steps_of.values(), values, strict=True)
        values = query.stage("x", [steps[depth](value) if depth < len(steps) else value for steps, value in pairs])
    return dict(zip(steps_of, values, strict=True))


def _scores(query: _Query, model: TableModel, machine: LinearMachine, encoder: Encoder) -> list[str]:
    require_operations(encoder, Scale, Choose, Multiply)
    dialect, columns = query.dialect, encoder.used
    own = {term.column: term.operation for term in encoder.terms}
    value_of = _values(query, {name: reading_steps(dialect, column, own.get(name)) for name, column in columns.items()})
    features, starts, choices = dict[int, str](), [], []
    for position, (term, span) in enumerate(encoder.spans()):
        starts.append(span.start)
        match term.operation:
            case Choose() as choice:
                choices.append((columns[choice.column], choice, choice.scores(machine.coef[:, span])))
            case Scale() as scale:
                features[position] = _scaled(dialect, scale, value_of[scale.column])
            case Multiply(factors, centre, unit):
                features[position] = _standardised(f"({' * '.join(map(features.__getitem__, factors))})", centre, unit)

    scores = []
    for output, weights in enumerate(machine.coef[:, starts]):
        terms = [f"{real(weights[position])} * {value}" for position, value in features.items() if weights[position]]
        terms += [_case(dialect, *each[:2], value_of[each[0].name], each[2][:, output]) for each in choices]
        score = f"CAST({_sum([real(machine.intercept[output]), *terms])} AS DOUBLE PRECISION)"
        slope, offset = (1, 0) if model.scorer.calibration is None else model.scorer.calibration[output]
        scores.append(score if (slope, offset) == (1, 0) else f"{real(offset)} + {real(slope)} * {score}")
    return scores


def _scaled(dialect: Dialect, scale: Scale, value: str) -> str:
    for code in scale.codes:
        value = f"nullif({value}, {real(code)})"
    bounded = dialect.clipped(f"coalesce({value}, {real(scale.fill)})", *scale.bounds())
    return _standardised(bounded, scale.centre, scale.scale)


def _standardised(value: str, centre: float, scale: float) -> str:
    return value if (centre, scale) == (0, 1) else f"(({value} - {real(centre)}) / {real(scale)})"


def _case(dialect: Dialect, column: Column, choice: Choose, value: str, scores: Floats) -> str:
    by_case, literals = scores.tolist(), defaultdict[float, list[str]](list)
    *intervals, otherwise, missing = by_case[len(choice.keys) :]
    if column.kind == "category":
        for key, score in zip(choice.keys, by_case, strict=False):
            if score != otherwise:
                literals[score] += map(dialect.string, plain_forms(key, column.cased))
    else:
        for key, score in zip(choice.keys, by_case, strict=False):
            literals[score].append(real(key))
    tested = calendar_part(dialect, choice.part, value) if choice.part else value
    branches = [(dialect.is_in.format(tested, ", ".join(keys)), score) for score, keys in literals.items()]
    branches += [(f"{tested} < {real(edge)}", score) for edge, score in zip(choice.edges, intervals, strict=True)]
    lines = "".join(f"\n        WHEN {condition} THEN {real(score)}" for condition, score in branches)
    return f"CASE WHEN {value} IS NULL THEN {real(missing)}{lines}\n        ELSE {real(otherwise)} END"


def _sum(terms: Sequence[str], plus: str = "\n    + ") -> str:
    if len(terms) <= _TERMS_PER_GROUP:
        return plus.join(terms)
    starts = range(0, len(terms), _TERMS_PER_GROUP)
    return _sum([f"({plus.join(terms[start : start + _TERMS_PER_GROUP])})" for start in starts], plus)


def _votes(scores: list[str], n_classes: int) -> list[str]:
    """As `scoring.pairs.votes`."""
    pairs = list(zip(combinations(range(n_classes), 2), scores, strict=True))
    votes = []
    for own in range(n_classes):
        sides = [(score, own == pair[0]) for pair, score in pairs if own in pair]
        wins = [f"CASE WHEN {score} {'>=' if first else '<'} 0 THEN 1 ELSE 0 END" for score, first in sides]
        total = "(" + _sum([score if first else f"-{score}" for score, first in sides], " + ") + ")"
        votes.append(_sum([*wins, f"{total} / (3 * (abs({total}) + 1))"]))
    return votes


def _outputs(query: _Query, model: TableModel, decisions: list[str]) -> dict[str, str]:
    dialect, names = query.dialect, model.class_names
    chances = _probabilities(query, model, decisions) if model.has_probabilities else []
    labels = [_literal(dialect, label) for label in model.classes.tolist()]
    if model.multilabel:
        flags = _flags(model, decisions, chances)
        outputs = {f"prediction_{name}": _either(flag, "1", "0") for name, flag in zip(names, flags, strict=True)}
    elif model.binary:
        outputs = {"prediction": _either(_flags(model, decisions, chances[1:])[0], labels[1], labels[0])}
    else:
        branches = "".join(f" WHEN {value} THEN {label}" for value, label in zip(decisions, labels, strict=True))
        outputs = {"prediction": f"CASE {_largest(dialect, decisions)}{branches} END"}
    outputs |= {f"p_{name}": chance for name, chance in zip(names, chances, strict=False)}
    if model.binary and not chances:
        outputs["score"] = decisions[0]
    if model.points is not None:
        outputs["points"] = f"{real(model.points.offset)} - {real(model.points.factor)} * {decisions[0]}"
    return outputs


def _flags(model: TableModel, decisions: list[str], chances: list[str]) -> list[str]:
    if model.threshold is None:
        return [f"{decision} > 0" for decision in decisions]
    return [f"{score} >= {real(model.threshold)}" for score in chances or decisions]


def _probabilities(query: _Query, model: TableModel, decisions: list[str]) -> list[str]:
    dialect = query.dialect

    def exp(value: str) -> str:
        return f"exp({dialect.clipped(value, -_LARGEST_EXPONENT, _LARGEST_EXPONENT)})"

    if model.binary or model.multilabel:
        against = [f"-{decision}" for decision in decisions]
        return [f"1 / (1 + {exp(odds)})" for odds in (decisions + against if model.binary else against)]
    logs = decisions
    if model.scorer.scheme == "ovr":
        log_sigmoids = [f"{dialect.least}({value}, 0) - ln(1 + {exp(f'-abs({value})')})" for value in decisions]
        logs = query.stage("l", log_sigmoids, carry=decisions)
    [top] = query.stage("top", [_largest(dialect, logs)], carry=list(dict.fromkeys(decisions + logs)))
    shares = query.stage("e", [exp(f"{value} - {top}") for value in logs], carry=decisions)
    [total] = query.stage("total", [_sum(shares, " + ")], carry=decisions + shares)
    return [f"{share} / {total}" for share in shares]


def _largest(dialect: Dialect, values: list[str]) -> str:
    """In groups, since SQLite limits the arguments of a call."""
    groups = [values[start : start + _TERMS_PER_GROUP] for start in range(0, len(values), _TERMS_PER_GROUP)]
    largest = [f"{dialect.greatest}({', '.join(group)})" if len(group) > 1 else group[0] for group in groups]
    return largest[0] if len(largest) == 1 else _largest(dialect, largest)


def _either(condition: str, yes: str, no: str) -> str:
    return f"CASE WHEN {condition} THEN {yes} ELSE {no} END"


def _literal(dialect: Dialect, label: object) -> str:
    if isinstance(label, float):
        return f"CAST({real(label)} AS DOUBLE PRECISION)"
    return str(label).upper() if isinstance(label, int) else dialect.string(str(label))
