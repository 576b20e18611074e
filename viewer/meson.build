# `pytrace run` finds the library from its own place, so an installation can be moved.
bin_parts = (get_option('prefix') / get_option('bindir')).split('/')
lib_parts = (get_option('prefix') / get_option('libdir')).split('/')
ups = []
downs = []
shared_parts = 0
foreach part : bin_parts
  if ups.length() == 0 and part == lib_parts.get(shared_parts, '/')
    shared_parts += 1
  else
    ups += '..'
  endif
endforeach
foreach index : range(shared_parts, lib_parts.length())
  downs += lib_parts[index]
endforeach
libdir_from_bindir = '/'.join(ups + downs)

viewer_sources = files(
  'analysis/histogram.c',
  'analysis/profile.c',
  'base/keys.c',
  'base/memory.c',
  'cli/options.c',
  'cli/spelling.c',
  'cli/values.c',
  'commands/check.c',
  'commands/commands.c',
  'commands/convert.c',
  'commands/info.c',
  'commands/reading.c',
  'commands/run.c',
  'commands/summary.c',
  'export/chrome.c',
  'export/formats.c',
  'export/timeline.c',
  'launch/preload.c',
  'output/decimal.c',
  'output/file.c',
  'output/json.c',
  'output/message.c',
  'output/scratch.c',
  'output/table.c',
  'output/table_text.c',
  'output/text.c',
  'output/units.c',
  'replay/calls.c',
  'replay/feed.c',
  'replay/filter.c',
  'replay/replay.c',
  'replay/selection.c',
  'trace/clocks.c',
  'trace/functions.c',
  'trace/locate.c',
  'trace/losses.c',
  'trace/names.c',
  'trace/trace.c',
)
viewer_deps = [format_dep, threads_dep, dependency('zlib')]

# All but main(), so that tests and fuzzers can link it.
viewer_lib = static_library(
  'viewer',
  viewer_sources,
  c_args: ['-DPT_LIBDIR_FROM_BINDIR="@0@"'.format(libdir_from_bindir), '-Wno-unused-parameter'],
  dependencies: viewer_deps,
)
viewer_dep = declare_dependency(link_with: viewer_lib, dependencies: viewer_deps)

pytrace_program = executable('pytrace', 'main.c', dependencies: viewer_dep, install: true)
