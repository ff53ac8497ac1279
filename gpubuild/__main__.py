from gpubuild.cli.main import main

main()
