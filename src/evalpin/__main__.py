from evalpin.cli.main import main

main()
