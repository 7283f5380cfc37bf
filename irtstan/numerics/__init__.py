"""Vector maths, random draws, the quadrature grid and the marginal likelihood."""
