"""A flow log to its report, as-applied map and spray record."""
