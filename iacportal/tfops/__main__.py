from iacportal.tfops.cli import main

main()
