"""`python -m ivcore`."""

from ivcore.cli import main

if __name__ == "__main__":
    main()
