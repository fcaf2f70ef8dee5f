from wild_server.cli import main

main()
