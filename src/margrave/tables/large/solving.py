"""A model that was tuned on a sample, solved on all the rows of a store."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from margrave.arrays import Floats
from margrave.errors import InputError
from margrave.estimators.calibration import platt_calibration
from margrave.runtime.progress import current_watcher
from margrave.scoring.scorer import Machine
from margrave.tables.examples import Examples, joined_labels
from margrave.tables.large.dealing import Block
from margrave.tables.large.division import Part
from margrave.tables.large.stores import Store
from margrave.tables.settings import Settings, families_of, needs_calibration
from margrave.tables.training.fitting import Fitted
from margrave.wording import counted


def in_memory_reason(settings: Settings) -> str | None:
    """What, if anything, needs every row in memory."""
    needs = {
        f"--model {settings.model}": any(family.has_kernel for family in families_of(settings)),
        "--scorecard": settings.scorecard,
        "--firth": settings.firth,
        "--robust": settings.robust,
        "--device cuda": settings.device == "cuda",
    }
    return next((subject for subject, asked in needs.items() if asked), None)


@dataclass(frozen=True)
class StoredRows:
    store: Store

    def solved(self, tuned: Fitted) -> Fitted:
        """On the training part. The validation part gives its calibration, and its scores for a threshold."""
        specification = tuned.specification
        if not self.store.census.class_rows[Part.TRAINING].all():
            raise InputError("A class is so rare that no training row has it. Merge it with another, or remove it.")
        fit = self._solved(replace(tuned, estimator=specification.estimator(), held_out=None), Part.TRAINING)
        if not self.store.census.rows(Part.VALIDATION):
            return fit
        (rows, scores), scorer = self._scored(fit, Part.VALIDATION), fit.scorer
        if needs_calibration(specification.settings):
            weights = specification.row_weights(rows)
            lines = platt_calibration(scores, rows.codes, weights, len(scorer.classes), scorer.scheme)
            scorer = replace(scorer, calibration=lines)
        return replace(fit, scorer=scorer, held_out=(rows, scorer.decisions(scores)))

    def tested(self, fit: Fitted) -> tuple[Examples, Floats] | None:
        if not self.store.census.rows(Part.TEST):
            return None
        rows, scores = self._scored(fit, Part.TEST)
        return rows, fit.scorer.decisions(scores)

    def refitted(self, fit: Fitted) -> Fitted:
        return self._solved(fit, *Part) if self.store.census.rows(Part.VALIDATION, Part.TEST) else fit

    def _solved(self, earlier: Fitted, *parts: Part) -> Fitted:
        """Goes on from `earlier`, whose calibration stays."""
        current_watcher()(f"fitting {counted(self.store.census.rows(*parts), 'row')}", 0.0)
        estimator, scorer = earlier.estimator, earlier.scorer
        if "warm_start" in estimator.get_params():
            estimator.set_params(warm_start=True)
        estimator.fit(self.store.partitions(*parts))
        calibration = scorer.calibration if estimator.scorer_.calibration is None else estimator.scorer_.calibration
        return replace(earlier, scorer=replace(estimator.scorer_, classes=scorer.classes, calibration=calibration))

    def _scored(self, fit: Fitted, part: Part) -> tuple[Examples, Floats]:
        rows = joined_labels(self.store.census.held_out[part])
        scores = np.concatenate(list(self.store.partitions(part).run(partial(_scores, fit.scorer.machine))))
        return replace(rows, codes=rows.codes.astype(np.intp)), scores


def _scores(machine: Machine, block: Block) -> Floats:
    return machine.scores(block[0])
