"""The Mahalanobis distance with a dense CRF."""
