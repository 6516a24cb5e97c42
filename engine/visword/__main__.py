"""`python -m visword`."""

from visword.cli import main

if __name__ == "__main__":
    main()
