"""Shadow boards to a pruning verdict."""
