"""Many variants of a dataset or a model from one file, scored on one test set."""
