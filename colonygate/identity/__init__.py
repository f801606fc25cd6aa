"""The six headers, signatures and tokens. No I/O but key fetching."""
