reticle_command = executable('reticle',
  'arguments.c', 'draw.c', 'fold.c', 'framefiles.c',
  'info.c', 'input.c', 'main.c', 'match.c', 'pipeline.c',
  'axes.c', 'plot.c', 'reader.c', 'scan.c', 'terminal.c', 'train.c',
  c_args: '-DPLUGINS_FROM_PROGRAM="@0@"'.format('..' / plugin_settings['install_dir']),
  dependencies: [gstreticle_dep, jansson_dep, picture_dep, dependency('cairo')],
  implicit_include_directories: false,
  install: true,
  install_rpath: '$ORIGIN/..' / get_option('libdir'),
)
meson.override_find_program('reticle', reticle_command)
