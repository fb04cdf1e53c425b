"""The jobs of deploy.py, and how each contender is built for them."""
