from skillcull.cli.main import main

main()
