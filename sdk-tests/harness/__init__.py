"""Drives davit through the real CLIs and looks at the cluster. `conftest.py` offers these as fixtures."""
