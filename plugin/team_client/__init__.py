"""A team member's client: mirror the team's skills and upload episodes."""
