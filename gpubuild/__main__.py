from gpubuild.commands.main import main

main()
