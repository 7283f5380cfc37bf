"""Writing that never leaves half a result, and never replaces what irtstan did not write."""
