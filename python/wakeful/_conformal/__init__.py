"""Full conformal classification: the estimators and their results."""
