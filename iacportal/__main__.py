from iacportal.cli import main

main(prog_name="iacportal")
