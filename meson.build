project(
  'pytrace',
  'c',
  version: '0.1.0',
  meson_version: '>=1.0',
  default_options: ['c_std=gnu11', 'warning_level=2', 'buildtype=release', 'debug=true'],
)

add_project_arguments(
  '-D_GNU_SOURCE',
  '-DPT_VERSION="@0@"'.format(meson.project_version()),
  '-Wshadow',
  '-Wvla',
  '-Wstrict-prototypes',
  '-Wmissing-prototypes',
  '-Wno-missing-field-initializers',
  language: 'c',
)

cc = meson.get_compiler('c')
root_include = include_directories('.')
threads_dep = dependency('threads')

subdir('format')
subdir('agent')
subdir('viewer')
subdir('tests')
