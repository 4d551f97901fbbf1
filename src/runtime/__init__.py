"""The Ray session, MLflow tracking, files and the error type."""
