"""River's classifiers as learners and as models."""
