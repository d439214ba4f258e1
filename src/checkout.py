"""The command of MLproject and dvc.yaml. It runs the package beside it, not an installed one, so
that a run in a snapshot of the project runs that snapshot."""

import sys

from tumorlab.cli import app, mlproject

if __name__ == "__main__":
    if sys.argv[1] == "--mlflow":
        mlproject.main(sys.argv[2], sys.argv[3:])
    else:
        app.main()
