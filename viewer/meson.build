viewer_sources = files(
  'analysis/blocks.c',
  'analysis/comparison.c',
  'analysis/compilations.c',
  'analysis/frees.c',
  'analysis/graph.c',
  'analysis/heap.c',
  'analysis/heap_log.c',
  'analysis/histogram.c',
  'analysis/lines.c',
  'analysis/log.c',
  'analysis/pairs.c',
  'analysis/profile.c',
  'analysis/spread.c',
  'analysis/stacks.c',
  'analysis/tally.c',
  'analysis/task_profile.c',
  'analysis/task_window.c',
  'analysis/tree.c',
  'base/keys.c',
  'base/memory.c',
  'cli/options.c',
  'cli/spelling.c',
  'cli/values.c',
  'commands/check.c',
  'commands/commands.c',
  'commands/convert.c',
  'commands/diff.c',
  'commands/events.c',
  'commands/info.c',
  'commands/lines.c',
  'commands/memory.c',
  'commands/numba.c',
  'commands/pause.c',
  'commands/reading.c',
  'commands/run.c',
  'commands/summary.c',
  'commands/tree.c',
  'commands/view.c',
  'export/chrome.c',
  'export/folded.c',
  'export/formats.c',
  'export/hpc.c',
  'export/lprof.c',
  'export/otf2.c',
  'export/otf2/archive.c',
  'export/perfetto.c',
  'export/perfetto/packets.c',
  'export/pprof.c',
  'export/pstats.c',
  'export/tau.c',
  'export/timeline.c',
  'export/timeline/arguments.c',
  'export/timeline/canvas.c',
  'export/timeline/census.c',
  'export/timeline/counters.c',
  'export/timeline/drawing.c',
  'export/timeline/durations.c',
  'export/timeline/flows.c',
  'export/timeline/notes.c',
  'export/timeline/series.c',
  'export/timeline/task_survey.c',
  'export/timeline/tasks.c',
  'launch/preload.c',
  'output/decimal.c',
  'output/directory.c',
  'output/file.c',
  'output/json.c',
  'output/message.c',
  'output/scratch.c',
  'output/table.c',
  'output/table_text.c',
  'output/temporary.c',
  'output/text.c',
  'output/units.c',
  'replay/calls.c',
  'replay/feed.c',
  'replay/filter.c',
  'replay/folding.c',
  'replay/replay.c',
  'replay/selection.c',
  'report/diff.c',
  'report/functions.c',
  'report/summary.c',
  'report/summary_ranks.c',
  'report/summary_styles.c',
  'report/summary_table.c',
  'report/summary_threads.c',
  'trace/clocks.c',
  'trace/drift.c',
  'trace/functions.c',
  'trace/locate.c',
  'trace/losses.c',
  'trace/names.c',
  'trace/trace.c',
  'view/browser.c',
  'view/page.c',
  'view/server.c',
)

otf2_dep = dependency('otf2', version: '>=3.0', required: get_option('otf2'))
http_dep = dependency('libmicrohttpd')
linked_deps = {
  'zstd': zstd_dep,
  'json-c': json_dep,
  'pcre2-8': pcre2_dep,
  'z': dependency('zlib'),
  'microhttpd': http_dep,
  'otf2': otf2_dep,
}
viewer_deps = [
  format_dep.partial_dependency(includes: true),
  declare_dependency(link_with: format_lib),
  threads_dep,
  cc.find_library('m', required: false),
]
if for_wheel
  subdir('standalone')
else
  foreach name, dep : linked_deps
    viewer_deps += dep
  endforeach
endif

# All but main(), so that tests and fuzzers can link it.
viewer_lib = static_library(
  'viewer',
  viewer_sources,
  c_args: [
    '-DPT_LIBDIR_FROM_BINDIR="@0@"'.format(relative_dirs['library_from_program']),
    '-DPT_HAS_OTF2=@0@'.format(otf2_dep.found().to_int()),
    '-Wno-unused-parameter',
  ],
  dependencies: viewer_deps,
)
viewer_dep = declare_dependency(link_whole: viewer_lib, dependencies: viewer_deps)

pytrace_program = executable('pytrace', 'main.c', dependencies: viewer_dep, install: true)

if not for_wheel
  subdir('manual')
endif
