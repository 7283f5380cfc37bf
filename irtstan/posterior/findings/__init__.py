"""One list of what the audit, the checks and DIF found, each with its size and a remedy."""
