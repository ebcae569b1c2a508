from gradschool.cli import main

main()
