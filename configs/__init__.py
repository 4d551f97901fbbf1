"""One commented YAML file per bundled job."""
