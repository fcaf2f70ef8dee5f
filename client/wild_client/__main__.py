from wild_client.cli import main

main()
