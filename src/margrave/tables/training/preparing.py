"""From a table's cells to labelled rows, and from those to features."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from margrave.arrays import Features
from margrave.errors import InputError
from margrave.tables.columns.column import Column, parse
from margrave.tables.examples import Examples, Roles
from margrave.tables.findings import Findings
from margrave.tables.large.survey import Survey
from margrave.tables.recipe import Recipe
from margrave.tables.settings import Settings, is_unpenalised, needs_complete_rows
from margrave.tables.sources import Source
from margrave.tables.targets import Target
from margrave.tables.terms.encoder import Encoder, SparseEncoder, checked_csr
from margrave.tables.terms.learning import learn_encoder, learn_scales, nothing_left
from margrave.tables.terms.term import Style
from margrave.wording import listed


@dataclass(frozen=True)
class Prepared:
    """Rows, and the features that an encoder learned from them makes of them."""

    rows: Examples
    encoder: Encoder | SparseEncoder
    features: Features
    findings: Findings

    @property
    def is_wide(self) -> bool:
        """Sparse, with more features than rows, as text is."""
        return sp.issparse(self.features) and self.features.shape[1] > len(self.rows)


@dataclass(frozen=True)
class Preparer:
    """All that is decided before the rows are split."""

    roles: Roles
    target: Target
    columns: tuple[Column, ...]
    style: Style
    required: tuple[str, ...]  # A row that lacks one of these is left out.
    first_index: int | None  # of LIBSVM text

    @classmethod
    def of(
        cls, settings: Settings, recipe: Recipe, survey: Survey, target: Target, found: Findings
    ) -> tuple[Preparer, Examples]:
        """With the rows of the survey's sample."""
        source, roles, degree = survey.sample, survey.roles, 1 if settings.kernel == "poly" else settings.degree or 1
        style = Style(settings.scale, settings.fit_intercept, degree, is_unpenalised(settings), settings.scorecard)
        style = replace(style, weights_are_rows=settings.weight_type == "frequency")
        if survey.partitions:
            style = replace(style, total_rows=survey.rows, extremes=survey.extremes)
        if source.matrix is not None:
            if degree > 1:
                raise InputError("Sparse input has no polynomial features. Try --model svm --kernel poly.")
            rows = roles.examples(source, checked_csr(source.matrix), target, found)
            return cls(roles, target, (), style, (), source.first_index), rows

        columns, X = recipe.decided(source, roles, style.scorecard, survey.rows, found)
        if not X.values:
            raise nothing_left(columns)
        rows = roles.examples(source, X, target, found, survey.sample_tickets)
        copies = [
            name
            for name in X.values
            if not recipe.kind_of(name) and target.is_repeated_by(rows.X.values[name], rows.codes)
        ]
        # A copy stays if nothing else is left, or if an unpenalised fit will call it separation.
        if copies and len(copies) < len(X.values) and not style.textbook:
            columns = [Column(each.name, "ignore", reason="copy") if each.name in copies else each for each in columns]
            rows = replace(rows, X=replace(rows.X, values={k: v for k, v in rows.X.values.items() if k not in copies}))
        wanted = (each.name for each in columns if each.kind != "ignore" and (each.terms != () or style.scorecard))
        # A column of one value and blanks is a tick box, and its blanks are answers.
        required = tuple(filter(rows.X.varies, wanted)) if needs_complete_rows(settings) else ()
        rows = rows.complete(required, found)
        gaps = next((each.examples for each in found if each.kind == "incomplete"), ())
        if gaps and not target.multilabel and len(lost := np.delete(target.classes, np.unique(rows.codes))):
            raise InputError(
                f"No row of the class {listed(lost)} is complete, for values are missing in {listed(gaps)}. "
                "Leave those columns out with --drop, or give --missing flag. If that is no class, empty its cells."
            )
        counts = rows.weights if style.weights_are_rows else None
        decided = columns if style.scorecard else [recipe.with_reference(each, rows.X, counts) for each in columns]
        return cls(roles, target, tuple(decided), style, required, None), rows

    def examples(self, source: Source, tickets: Any, found: Findings) -> Examples:
        """Further rows of the same table."""
        X = parse((each for each in self.columns if each.kind != "ignore"), source.columns, source.spellings, found)
        return self.roles.examples(source, X, self.target, found, tickets).complete(self.required, found)

    def __call__(self, rows: Examples) -> Prepared:
        encoder: Encoder | SparseEncoder
        if self.columns:
            encoder = learn_encoder(self.columns, rows.X, rows.codes, rows.weights, self.style)
        else:
            encoder = learn_scales(rows.X, self.style, self.first_index)
        features = encoder.encode(rows.X, found := Findings())
        if sp.issparse(features) and 2 * features.nnz > features.shape[0] * features.shape[1]:
            features = features.toarray()  # LIBSVM text need not be sparse, and dense products are much faster.
        return Prepared(rows, encoder, features, found)

    def following(self, data: Prepared) -> Preparer:
        """With the decisions that were learned from `data` fixed."""
        return replace(self, columns=getattr(data.encoder, "columns", ()))
