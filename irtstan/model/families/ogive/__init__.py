"""Right-or-wrong items on a normal or logistic ogive, with guessing and slipping."""
