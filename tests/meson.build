cmocka_dep = dependency('cmocka', required: false)
if cmocka_dep.found()
  # cmocka 2 deprecates assertions whose replacements cmocka 1 lacks.
  cmocka_dep = declare_dependency(
    dependencies: cmocka_dep,
    compile_args: '-Wno-deprecated-declarations',
  )
  subdir('unit')
endif
subdir('fuzz')
