"""MLproject's command. Run as a script, it finds the package beside it in any environment."""

from tumorlab.cli.mlproject import main

if __name__ == "__main__":
    main()
