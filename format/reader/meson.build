reader_files = files(
  'catalog.c',
  'columns.c',
  'decoder.c',
  'entries.c',
  'file.c',
  'identity.c',
  'image.c',
  'index.c',
  'parts.c',
  'scan.c',
  'snapshot.c',
)
