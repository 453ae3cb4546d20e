"""python -m csens.recommend"""

from csens.cli.recommend import main

if __name__ == "__main__":
    main()
