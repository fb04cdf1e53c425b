"""Seeded random programs, compared with eager PyTorch. See `python -m random_programs --help`."""
