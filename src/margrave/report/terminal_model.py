"""What is inside a model, for the terminal."""

from margrave.evaluation.results import Coefficient, Summary
from margrave.report.numbers import MISSING, figure, p_value, percent
from margrave.report.terminal_page import Page
from margrave.tables.model import TableModel
from margrave.tables.result import Effect
from margrave.tables.terms.encoder import Encoder
from margrave.wording import listed

_BAR_LENGTH = 16
_MOST_TERMS = 300


def show_explanation(model: TableModel) -> None:
    page = Page()
    show_title(page, model)
    if model.points is not None:
        show_points(page, model, every_bin=True)
    summary = model.summary
    if model.points is not None and (summary is None or summary.method == "penalised"):
        return
    if summary is not None and (summary.method != "penalised" or len(summary.coefficients) <= _MOST_TERMS):
        _show_summary(page, summary)
        return
    show_effects(page, model, len(model.effects))
    page.gap()
    if summary is not None:
        page.line(f"--json lists all {len(summary.coefficients):,} coefficients.")
    if model.family.has_kernel:
        page.line("A kernel SVM has no coefficients. For odds ratios, fit --model logistic --C inf.")
    else:
        page.line("No p-values are given: they need an unpenalised fit (--C inf) with few enough features.")


def show_title(page: Page, model: TableModel) -> None:
    name = "Scorecard" if model.points is not None else model.family.title
    task = "" if model.multilabel else f", with {len(model.classes)} classes"
    if model.binary:
        negative, positive = model.class_names
        task = f": the positive class is {positive!r}, against {negative!r}"
    threshold = "" if model.threshold is None else f", at a threshold of {model.threshold:.4g}"
    page.title(f"{name} for {listed(model.targets)}{task}{threshold}")


def show_effects(page: Page, model: TableModel, count: int) -> None:
    effects = model.effects[:count]
    if not effects:
        return
    largest = abs(effects[0].size)
    bars = ["■" * max(1, round(_BAR_LENGTH * abs(effect.size) / largest)) for effect in effects]
    if effects[0].label is None:
        page.heading("Strongest columns", "(change in score when shuffled)")
        rows = [(effect.name, f"{effect.size:.3f}", bar, "") for effect, bar in zip(effects, bars, strict=True)]
    else:
        toward = f", towards {model.class_names[1]!r}" if model.binary else ""
        page.heading("Strongest features", f"(typical change in score{toward})")
        rows = [
            (effect.name, f"{effect.size:+.3f}", bar, "" if model.binary else _direction(effect))
            for effect, bar in zip(effects, bars, strict=True)
        ]
    page.table(("", "", "", ""), rows, "lrll")


def _direction(effect: Effect) -> str:
    return f"{'for' if effect.size > 0 else 'against'} {effect.label}"


def show_points(page: Page, model: TableModel, *, every_bin: bool) -> None:
    scale, table = model.points, model.points_table()
    assert scale is not None
    odds = f"{scale.base_score:g} points at odds of {scale.base_odds:g} to 1 against {model.class_names[1]!r}"
    page.heading("Points", f"({odds}; {scale.double_odds:g} more double them)")
    parts = table.partition_by("column", maintain_order=True)
    parts.sort(key=lambda part: -float(part["information_value"].sum()))
    if not every_bin:
        totals = [
            (part["column"][0], f"{part['information_value'].sum():.3f}", _span(part["points"].to_list()))
            for part in parts
        ]
        page.table(("Column", "Information value", "Points"), totals, "lrr")
        _show_sign_check(page, model)
        return
    rows = [
        (
            "" if position else line["column"],
            line["bin"],
            f"{line['rows']:,.0f}",
            percent(line["positive_rate"]),
            f"{line['woe']:+.3f}",
            f"{line['information_value']:.3f}",
            f"{line['points']:.1f}",
        )
        for part in parts
        for position, line in enumerate(part.iter_rows(named=True))
    ]
    page.table(("Column", "Bin", "Rows", "Positive", "WoE", "IV", "Points"), rows, "llrrrrr")
    _show_sign_check(page, model)


def _show_sign_check(page: Page, model: TableModel) -> None:
    assert isinstance(model.encoder, Encoder)
    dropped = [column.name for column in model.encoder.columns if column.reason == "reversed"]
    verdict = f"Left out for a reversed sign: {listed(dropped)}." if dropped else "No sign is reversed."
    page.line(f"{verdict} A riskier bin has fewer points, unless it is too small for its rate to be trusted.")


def _show_summary(page: Page, summary: Summary) -> None:
    tested = summary.method != "penalised"
    methods = {"firth": "Firth's estimate", "penalised": "penalised"}
    aside = (
        f"({methods.get(summary.method, summary.method)}, {summary.rows:,} rows{', robust errors' * summary.robust})"
    )
    header = [
        "",
        "Coefficient",
        "Uncalibrated machine",
        "Std. error",
        "p",
        "Odds ratio",
        f"{summary.confidence * 100:g}% interval",
        "",
    ]
    has_odds = any(line.odds_ratio is not None for line in summary.coefficients)
    has_notes = any(line.note for line in summary.coefficients)
    has_machine = any(line.machine_coef is not None for line in summary.coefficients)
    shown = [
        k for k, wanted in enumerate((True, True, has_machine, tested, tested, has_odds, tested, has_notes)) if wanted
    ]
    for outcome in dict.fromkeys(line.outcome for line in summary.coefficients):
        page.heading(f"Effects on {outcome!r}", aside)
        rows = [_cells(line) for line in summary.coefficients if line.outcome == outcome]
        page.table(
            [header[k] for k in shown], [[row[k] for k in shown] for row in rows], "".join("lrrrrlll"[k] for k in shown)
        )
    page.gap()
    if summary.deviance is not None:
        criteria = "" if summary.aic is None else f" AIC {summary.aic:,.2f}, BIC {summary.bic:,.2f}."
        null = "" if summary.null_deviance is None else f", null deviance {summary.null_deviance:,.2f}"
        page.line(f"Deviance {summary.deviance:,.2f}{null}.{criteria}")
    if summary.lr_p_value is not None:
        p = p_value(summary.lr_p_value)
        page.line(f"Likelihood-ratio test: {summary.lr_statistic:,.2f} on {summary.lr_df} degrees of freedom, p {p}.")
    for note in summary.notes:
        page.line(note)


def _cells(line: Coefficient) -> list[str]:
    ratio, low, high = line.odds_ratio_per_step()
    step = "" if line.per == 1 or ratio is None else f" per {line.per:,.10g}"
    return [
        line.term,
        figure(line.coef, 5),
        figure(line.machine_coef, 5),
        figure(line.std_error, 4),
        p_value(line.p_value),
        figure(ratio, 4) + step,
        MISSING if low is None and high is None else f"{figure(low, 4)} to {figure(high, 4)}",
        line.note,
    ]


def _span(points: list[float]) -> str:
    return f"{min(points):.0f} to {max(points):.0f}"
