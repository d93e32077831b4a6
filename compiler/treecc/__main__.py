from treecc.cli.main import main

main()
