"""What nozzles, valves and pumps can deliver."""
