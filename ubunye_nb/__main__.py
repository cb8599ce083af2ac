from ubunye_nb.cli import main

main()
