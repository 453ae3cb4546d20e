"""python -m csens.train"""

from csens.cli.train import main

if __name__ == "__main__":
    main()
