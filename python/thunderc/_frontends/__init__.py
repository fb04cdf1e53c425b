"""The ways in from PyTorch: the torch.compile backend, the Thunder executor and `thunderc.compile`."""
