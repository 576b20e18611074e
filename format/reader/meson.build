reader_sources = files(
  'columns.c',
  'decoder.c',
  'entries.c',
  'file.c',
  'identity.c',
  'image.c',
  'index.c',
  'scan.c',
  'snapshot.c',
)
