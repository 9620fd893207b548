"""Integration with Cursor, based on its documentation and not tested against the real client."""
