# Every C file here is built, so that a new source needs only its file and its row in the table.
# Naming the table in the command makes Meson list the folder again whenever the table changes.
table = files('../../format/trace/sources.h')
listing = run_command('sh', '-c', 'find . -name "*.c" | LC_ALL=C sort', table, check: true)
sources_files = files(listing.stdout().split())
