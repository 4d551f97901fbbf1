"""Match logs, and the win models fitted to them."""
