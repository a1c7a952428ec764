from loadeval.cli import main

main()
