base_files = files(
  'array.c',
  'hash_table.c',
  'quantity.c',
  'text.c',
)
