"""The label-free method: SRLCM and ensemble OCC-K."""
