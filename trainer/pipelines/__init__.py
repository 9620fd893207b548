"""The use cases behind `skillcull train` and `skillcull learn`."""
