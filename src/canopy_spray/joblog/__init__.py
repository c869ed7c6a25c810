"""The flow log: writing it, resuming from it, and what it says was treated."""
