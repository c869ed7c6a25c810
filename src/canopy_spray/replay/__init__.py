"""The whole chain, offline."""
