import configparser
import sys

from .experiment import run

if __name__ == "__main__":
    config = configparser.ConfigParser()
    config.read(sys.argv[1])
    run(config)
