"""The eval suite: small tasks, graded on records, by which an operator can choose a model."""
