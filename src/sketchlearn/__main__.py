from sketchlearn.cli import main

main()
