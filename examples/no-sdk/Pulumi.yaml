name: demo
description: Installs the demo chart from Python, with no generated SDK
runtime: python
