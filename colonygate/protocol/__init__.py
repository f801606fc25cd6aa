"""A2A dialects, the ooder envelope, SSE and receipts. No I/O."""
