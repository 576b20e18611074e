base_files = files(
  'array.c',
  'file.c',
  'hash_table.c',
  'quantity.c',
  'text.c',
)
