"""What was found in the data or done to it, as data; and the one place where each finding is put into words."""

import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal

from margrave.errors import DataWarning, LeakWarning, SeparationWarning
from margrave.wording import counted, in_python, listed

_EXAMPLES = 100
_SENTENCES_A_WARNING = 10

# About one column. A fit shows these beside the column's name.
PHRASES = {
    "missing": "{count:,} missing",
    "unflagged": "{count:,} missing, as no training row was",
    "unreadable": "{count:,} unreadable and treated as missing ({examples})",
    "unseen": "{count:,} with a level that was absent or rare in training ({examples})",
    "later features": "{count:,} in columns that training did not have",
    "clipped": "{count:,} capped",
    "stray": "{count:,} written as in another locale ({examples})",
    "left out": "left out: {detail}",
}
_NOTES = {
    "file": "{detail}",
    "locale": "Read {examples} as {detail}.",
    "other locale": "Read {examples} as {detail}, unlike in training, because the cells as a whole are written so.",
    "no label": "Left out {rows} with no label{such_as}.",
    "no group": "The group is missing in {rows}, so each of those is a group of its own.",
    "absent key": "No record has {examples}, which is read as missing.",
    "blank level": "In {column}, NA stands among other codes, so it is a level. If it is none, empty those cells.",
    "relearned": "The options change the kind of fit, so the recipe's terms and indicators were learned again.",
    "no weight": "Left out {rows} with a weight of 0.",
    "unknown label": "Left out {rows} whose label the model does not know: {examples}.",
    "unknown tag": "Ignored {count:,} tags that the model does not know: {examples}.",
    "label spelling": "Read the label {column} as {examples} in {rows}.",
    "blank class": "The label {examples} is so frequent that it is a class. If it means no label, empty those cells.",
    "incomplete": "Left out {rows} with a missing value, in {examples}. To keep them, give --missing flag.",
    "copies": "Found a copy of another row, or of its long text or list, in {rows}. No split divides copies.",
    "patterns": "{rows} are equal by chance, or form a large block, so the splits divide them.",
    "repeated id": "Rows that share their {column} may lie on both sides of the test. If the model is meant for new "
    "ones, name that column in --group.",
    "unchecked groups": "These have no groups, so nothing shows that theirs differ from the training rows'.",
    "few repeats": "{rows} also occur among the training rows.",
    "sample": "The columns were learned, and any tuning done, on a sample of {rows}.",
    "no cluster": "The table is small enough to fit here, so the cluster was not used.",
    "not tuned": "There are too few rows of each class for cross-validation, so nothing was tuned.",
    "no kernel": "A kernel SVM is slow on this many rows, so auto did not try it.",
    "weighted card": "Class weights move a scorecard's threshold and not its points, which keep their odds.",
}
# Why the figures may mislead.
_WARNINGS = {
    "leak": "Possible leak: {column} alone gives the target away, like a copy of it. Unless it is known before the "
    "outcome, the figures mean nothing: leave it out with --drop.",
    "copy": "Leak: {column} is a copy of the target, so it was left out. To use it anyway, name it in --category.",
    "code": "In {column}, {examples} looks like a code, and is fitted as a quantity. If it is one, give --special.",
    "absent level": "The recipe groups {examples}, which {column} does not have. {detail}",
    "currencies": "The amounts in {column} are in {examples}, and are read as if those were one currency.",
    "missed goal": "The {detail} on the test rows is clearly short of the goal. Those may differ from the others.",
    "repeats": "{rows} also occur among the training rows, which flatters the figures.",
    "no test": "There are too few {detail} for a test, so nothing shows how good this model is.",
    "separation": "The classes are separated by {examples}, so there is no finite estimate. Use --firth, or a penalty.",
    "not proved": "The fit is not proved optimal. {detail}",
    "rare class": "Fewer than {count} training rows have {examples}, so little can be learned of that.",
    "untested class": "The test has no row of {examples}, so it cannot show how well the classes are told apart.",
    "thin test": "The test has only {rows} of {examples}, so mind the width of the intervals.",
    "drift": "These rows differ a lot from the training data in {examples}.",
    "training rows": "These rows are spread exactly as the training rows. If they are those, the figures flatter.",
}
_OWN: dict[str, Any] = {"leak": LeakWarning, "copy": LeakWarning, "separation": SeparationWarning}
_LOSSES = frozenset(
    {"unflagged", "unreadable", "unseen", "stray", "left out", "other locale", "no label", "unknown label"}
    | {"later features", "unknown tag", "blank class", "incomplete", "code", "no group", "absent key"}
    | {"blank level", "absent level", "currencies"}
)


@dataclass(frozen=True)
class Finding:
    kind: str
    column: str = ""
    count: int = 0
    examples: tuple[str, ...] = ()
    detail: str = ""
    rows: Literal["", "training", "test"] = ""  # where a fit has both

    @property
    def is_warning(self) -> bool:
        return self.kind in _WARNINGS

    def phrase(self, *, command_line: bool = False) -> str:
        template = PHRASES.get(self.kind) or _NOTES.get(self.kind) or _WARNINGS[self.kind]
        examples = listed(self.examples[:3] if self.kind in PHRASES else self.examples)
        text = template.format(
            column=listed([self.column]),
            count=self.count,
            rows=counted(self.count, "row"),
            examples=examples,
            such_as=examples and f" ({examples})",
            detail=self.detail,
        )
        text = text.rstrip()
        return text if command_line else in_python(text)

    def sentence(self, *, command_line: bool = False) -> str:
        phrase = self.phrase(command_line=command_line)
        return "Test rows: " * (self.rows == "test") + (f"{self.column}: {phrase}." if self.kind in PHRASES else phrase)


class Findings:
    """Findings of one kind about one column add up, over any number of batches."""

    def __init__(self, findings: Iterable[Finding] = ()) -> None:
        self._found: dict[tuple[str, ...], Finding] = {}
        self.extend(findings)

    def add(self, kind: str, column: str = "", detail: str = "", examples: Iterable[object] = ()) -> None:
        self.extend([Finding(kind, column, 0, tuple(map(str, examples)), detail)])

    def count(self, kind: str, count: Any, column: str = "", examples: Iterable[object] = ()) -> None:
        if count:
            self.extend([Finding(kind, column, int(count), tuple(map(str, examples))[:_EXAMPLES])])

    def extend(self, findings: Iterable[Finding]) -> None:
        for finding in findings:
            key = finding.kind, finding.column, finding.detail, finding.rows
            if earlier := self._found.get(key):
                examples = tuple(dict.fromkeys(earlier.examples + finding.examples))[:_EXAMPLES]
                finding = replace(finding, count=earlier.count + finding.count, examples=examples)
            self._found[key] = finding

    def of_rows(self, rows: Literal["training", "test"]) -> list[Finding]:
        return [replace(finding, rows=rows) for finding in self]

    def warn(self) -> None:
        """Tells a Python user, who sees no notes unless asking, of what was lost or may mislead."""
        losses = [finding.sentence() for finding in self if finding.kind in _LOSSES]
        if len(losses) > _SENTENCES_A_WARNING:
            losses[_SENTENCES_A_WARNING:] = [f"There are {len(losses) - _SENTENCES_A_WARNING:,} more such notes."]
        messages = [(" ".join(losses), DataWarning)] * bool(losses)
        for message, category in messages + [(each.sentence(), _OWN[each.kind]) for each in self if each.kind in _OWN]:
            warnings.warn(message, category, stacklevel=4)

    def __iter__(self) -> Iterator[Finding]:
        return iter(self._found.values())
