"""The estimators that users call. Knows nothing of linear algebra."""
