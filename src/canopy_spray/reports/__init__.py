"""HTML, CSV and GIS output."""
