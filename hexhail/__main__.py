from hexhail.cli import main

main()
