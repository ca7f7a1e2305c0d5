from headforge.cli.main import main

main()
