from foretree_stream.cli import main

main(prog_name="foretree")
