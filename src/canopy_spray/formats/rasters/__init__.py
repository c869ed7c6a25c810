"""GeoTIFF orthomosaics and terrain models."""
