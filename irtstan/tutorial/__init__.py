"""The teaching programs of `stan/tutorial`: data for each, and a way to run it by name.

They follow the syllabus of Marco Inácio's "Introdução ao Stan como ferramenta de inferência
bayesiana" (version 1.4.3), in our own code and in today's Stan.
"""
