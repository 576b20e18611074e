/* Decodes Python source as PEP 263 says. It uses iconv, because Python's codecs import modules. */
#pragma once

#include "format/base/bytes.h"

/* A UTF-8 copy for the caller to free, without a byte-order mark. Text that can't be decoded is
 * copied as it is. The bytes are NULL if memory ran out. */
struct pt_text pt_source_decode(struct pt_text raw);
