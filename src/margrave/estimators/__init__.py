"""scikit-learn's contract: validation, labels, weights, multiclass and cross-validation."""
