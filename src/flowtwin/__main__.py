"""`python -m flowtwin` is the `flowtwin` command."""

from flowtwin.cli import main

if __name__ == "__main__":
    main()
