"""NUTS through CmdStanPy: the toolchain, the data and the runs."""
