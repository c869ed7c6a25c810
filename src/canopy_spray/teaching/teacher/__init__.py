"""A pretrained network at the desk, which turns a few labels into many."""
