"""A grower's board photos and labels to a pruning model and verdicts."""
