"""A rendered orchard, for the demo and the tests."""
