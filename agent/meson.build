# The recorder knows nothing of Python, and is tested without it.
recorder_sources = files(
  'config.c',
  'message.c',
  'record/budget.c',
  'record/buffers.c',
  'record/clock.c',
  'record/directory.c',
  'record/encoders.c',
  'record/file.c',
  'record/lane.c',
  'record/ledger.c',
  'record/memory.c',
  'record/opening.c',
  'record/output.c',
  'record/record.c',
  'record/recorder.c',
  'record/symbols.c',
)

agent_sources = files(
  'cpython/api.c',
  'cpython/code.c',
  'cpython/frame.c',
  'cpython/got.c',
  'cpython/layout.c',
  'cpython/startup.c',
  'cpython/text.c',
  'hooks/calls.c',
  'hooks/frame_eval.c',
  'hooks/monitoring.c',
  'hooks/native_stack.c',
  'hooks/subscript.c',
  'install.c',
  'preload.c',
  'sources/processes.c',
  'sources/sources.c',
  'sources/threads.c',
)

exports = files('exports.map')

# Libraries are linked in and hidden, so that the program's own copies never meet ours.
agent_lib = shared_library(
  'pytrace',
  recorder_sources + agent_sources,
  include_directories: root_include,
  link_with: format_lib,
  dependencies: [
    format_headers,
    cc.find_library('zstd', static: true, dirs: zstd_dep.get_variable('libdir')),
    cc.find_library('dl', required: false),
    threads_dep,
  ],
  gnu_symbol_visibility: 'hidden',
  link_args: [
    '-Wl,--version-script=' + meson.current_source_dir() / 'exports.map',
    '-Wl,--exclude-libs,ALL',
    '-Wl,--gc-sections',
    # Lazy binding would need a few KB of a thread's stack at any moment.
    '-Wl,-z,now',
    '-Wl,-z,nodelete',
  ],
  link_depends: exports,
  install: true,
)
