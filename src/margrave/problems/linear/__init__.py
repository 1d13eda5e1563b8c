"""Linear models: a loss of the scores X W + b, plus a penalty on W."""
