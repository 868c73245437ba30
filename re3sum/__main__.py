"""`python -m re3sum` is the `pipeline` command."""

from re3sum.cli.main import main

if __name__ == "__main__":
    main()
