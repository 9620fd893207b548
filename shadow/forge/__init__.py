"""The forge cycle: a teacher model rewrites skills, and gates decide what is proposed."""
