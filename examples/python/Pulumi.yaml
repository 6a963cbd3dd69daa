name: demo
description: Installs the demo chart
runtime: python
