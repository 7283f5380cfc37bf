"""The four samplers of Assunção (2019), one file each, with their blocks as published."""
