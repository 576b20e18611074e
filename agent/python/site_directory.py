"""Prints where, under the prefix that is given, this interpreter looks for packages.

Meson's own answer is not on sys.path for Debian's Python and /usr/local.
"""

import os
import site
import sys

library = os.path.join(sys.argv[1], "lib")
searched = [directory for directory in site.getsitepackages() if directory.startswith(library)]
usual = os.path.join(library, "python{}.{}".format(*sys.version_info), "site-packages")
print(searched[0] if searched else usual)
