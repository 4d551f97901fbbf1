"""Model files and folders, read without running any code that they hold."""
