"""Interactive steps that several commands share."""
