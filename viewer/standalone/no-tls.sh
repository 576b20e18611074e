#!/bin/sh
# usage: no-tls.sh NM ARCHIVE
#
# Prints C that stands in for the GnuTLS functions that libmicrohttpd refers to; each one fails.
# `pytrace view` serves plain HTTP on loopback, and GnuTLS brings 6 MB of libraries, of which
# p11-kit can't be linked statically.
set -eu

symbols=$("$1" --undefined-only "$2")
echo "$symbols" | awk '$2 ~ /^gnutls_/ && !seen[$2]++ {
    print "int " $2 "(void);"
    print "int " $2 "(void) { return -1; }"
}'
