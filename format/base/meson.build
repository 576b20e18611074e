base_files = files(
  'array.c',
  'cpu.c',
  'file.c',
  'hash_table.c',
  'quantity.c',
  'text.c',
)
