"""The default method: a very small network on planes of colour and texture."""
