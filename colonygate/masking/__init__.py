"""A plan and what an agent said in, what the caller may see out. Pure."""
