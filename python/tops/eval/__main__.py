import sys

from tops.eval.command import main

sys.exit(main(sys.argv[1:]))
