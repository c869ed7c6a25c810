"""Files that only the desk reads or writes."""
