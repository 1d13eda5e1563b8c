"""What an analyst would write in place of `margrave fit`. Prints the test AUC.

python pipelines.py sklearn|optbinning TRAIN.csv TEST.csv
"""

import sys

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler


def tuned_pipeline(X: pd.DataFrame):
    numbers = list(X.select_dtypes("number"))
    texts = [name for name in X if name not in numbers and X[name].nunique() > len(X) / 2]
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(add_indicator=True), StandardScaler()), numbers),
        (OneHotEncoder(handle_unknown="ignore"), [name for name in X if name not in numbers + texts]),
        *((TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True), name) for name in texts),
    )
    pipeline = make_pipeline(columns, LogisticRegression(max_iter=1000))
    return GridSearchCV(pipeline, {"logisticregression__C": np.logspace(-4, 4, 10)}, scoring="roc_auc", n_jobs=-1)


def scorecard(X: pd.DataFrame):
    from optbinning import BinningProcess, Scorecard

    binning = BinningProcess(list(X), categorical_variables=list(X.select_dtypes(exclude="number")))
    return Scorecard(binning, LogisticRegression(max_iter=1000))


if __name__ == "__main__":
    train, test = map(pd.read_csv, sys.argv[2:])
    positive = train["target"].max()
    y, test_y = ((table.pop("target") == positive).astype(int) for table in (train, test))
    model = {"sklearn": tuned_pipeline, "optbinning": scorecard}[sys.argv[1]](train)
    model.fit(train, y)
    print(roc_auc_score(test_y, model.predict_proba(test)[:, 1]))
