from vance_inspect.cli import main

main(prog_name="vance-inspect")
