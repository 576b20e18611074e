"""A tool is slow to start, even when it has nothing to do. Which import is to blame?

pytrace run -- python3 examples/slow_import/app.py
pytrace summary --include 'import *' --sort self --top 5
pytrace tree --include 'import *,@app' --threshold 5%

`import factors` has the most time, and the tree shows why: the module builds a table as it loads.
"""

import argparse
import json

import factors


def main() -> None:
    parser = argparse.ArgumentParser(description="Prints each number's smallest prime factor.")
    parser.add_argument("numbers", nargs="*", type=int)
    print(json.dumps({number: factors.smallest(number) for number in parser.parse_args().numbers}))


if __name__ == "__main__":
    main()
