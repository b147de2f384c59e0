from retentate.cli.main import main

main()
