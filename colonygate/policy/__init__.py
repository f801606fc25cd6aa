"""Identity and target in, decision and masking plan out. Pure."""
