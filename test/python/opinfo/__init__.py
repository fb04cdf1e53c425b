"""Compares thunderc with eager on PyTorch's own operator samples. `python -m opinfo --help` tells how."""
