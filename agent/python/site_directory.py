"""Prints the directory under the given prefix in which this interpreter looks for packages.

With Debian's Python and the prefix /usr/local, the directory that Meson chooses is not on sys.path.
"""

import os
import site
import sys

library = os.path.join(sys.argv[1], "lib")
searched = [directory for directory in site.getsitepackages() if directory.startswith(library)]
usual = os.path.join(library, "python{}.{}".format(*sys.version_info), "site-packages")
print(searched[0] if searched else usual)
