import sys

from selfdebias.core.errors import InputError
from selfdebias.demo.server import launch

if __name__ == "__main__":
    try:
        launch()
    except InputError as error:
        print(error, file=sys.stderr)
        sys.exit(2)
