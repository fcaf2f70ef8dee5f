from wild.cli import main

main()
