"""River's classifiers and regressors as learners and as models."""
