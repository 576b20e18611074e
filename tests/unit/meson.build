unit_support = static_library(
  'unit_support',
  'reading.c',
  'sample.c',
  dependencies: [format_dep, cmocka_dep],
)

foreach name : ['damage', 'entry', 'forged', 'live', 'round_trip', 'run', 'settings']
  test(
    name,
    executable(
      'test_' + name,
      'test_' + name + '.c',
      link_with: unit_support,
      dependencies: [format_dep, cmocka_dep, threads_dep],
    ),
    timeout: 300,
  )
endforeach

# zstd is linked statically here, so that its allocations go through the wrappers too.
test(
  'allocation',
  executable(
    'test_allocation',
    'test_allocation.c',
    link_with: unit_support,
    link_args: ['-Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=strdup,--wrap=free'],
    dependencies: [dependency('libzstd', static: true), format_dep, cmocka_dep],
  ),
  timeout: 300,
)
