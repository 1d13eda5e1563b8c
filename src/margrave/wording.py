"""Small pieces of the sentences in notes and errors."""

import re
from collections.abc import Iterable

_MOST_LISTED = 8
_LONGEST_NAME = 40

_VALUES = "logistic|linear-svm|svm|auto|rbf|poly|sigmoid|gd|l1|l2|elasticnet|none|ovr|ovo|multinomial|cuda|flag|drop"
_VALUES += "|frequency|sampling|dmy|mdy|inf|[0-9][0-9.]*(?<![.])"
_QUOTED_OR_OPTION = re.compile(rf"""(?<!\w)(?:'[^']*'|"[^"]*")|(?<!\S)--([a-zC][a-z0-9-]*)(?: ({_VALUES})\b)?""")
_IN_PYTHON = {
    "target": "y",
    "weight": "sample_weight=",
    "group": "groups=",
    "time": "times=",
    "seed": "random_state=",
    "no-intercept": "fit_intercept=False",
    **{name: f"{name}=True" for name in ("firth", "robust", "scorecard")},
    **{f"no-{name}": f"{name}=False" for name in ("scale", "probability", "refit")},
    **{kind: f'kinds={{name: "{kind}"}}' for kind in ("number", "category", "date", "text", "tags")},
}
_READ_OPTIONS = ("separator", "header", "skip_rows", "encoding", "sheet", "quotes", "decimal", "dates", "first_index")


def listed(names: Iterable[object]) -> str:
    """The first few names, quoted."""
    texts = [str(name) for name in names]
    shown = [repr(text if len(text) <= _LONGEST_NAME else f"{text[:_LONGEST_NAME]}…") for text in texts[:_MOST_LISTED]]
    return ", ".join(shown) + (f" and {len(texts) - len(shown):,} more" if len(texts) > len(shown) else "")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def in_python(message: str) -> str:
    """Messages name options as the command line does. This names their parameters instead, outside quotes."""

    def parameter(found: re.Match[str]) -> str:
        option, value = found.groups()
        if option is None or option in _IN_PYTHON:
            return _IN_PYTHON.get(option or "", found[0]) + (f" {value}" if value else "")
        name = option.removeprefix("no-").replace("-", "_")
        if option.startswith("no-"):
            value = "False"
        elif value and value[0].isalpha():
            value = 'float("inf")' if value == "inf" else f'"{value}"'
        return f"ReadOptions({name}={value or '...'})" if name in _READ_OPTIONS else f"{name}={value or ''}"

    return _QUOTED_OR_OPTION.sub(parameter, message)
