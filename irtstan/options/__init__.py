"""Every option of reading, of the model and of sampling, declared once.

`fit`, `compare_samplers` and `read_responses` take these fields as keywords, and the command line
makes a flag of each. Nothing heavy is imported here, so that `--help` is instant.
"""
