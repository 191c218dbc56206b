"""`python -m tfblm`."""

from tfblm.cli.main import main

main()
