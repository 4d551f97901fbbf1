"""The Ray Serve endpoint."""
