"""Tables of known item parameters, in our own form and in other programs'."""
