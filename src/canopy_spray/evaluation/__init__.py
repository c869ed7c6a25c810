"""Methods and colour channels, compared on a user's labelled frames."""
