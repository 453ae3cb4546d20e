"""python -m csens.predict"""

from csens.cli.predict import main

if __name__ == "__main__":
    main()
