"""Every sampler, behind one interface."""
