"""SkillGate's token roles, credit assignment and loss."""
