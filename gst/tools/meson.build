reticle_command = executable('reticle',
  'main.c', 'info.c',
  'cli/draw.c', 'cli/manual.c', 'cli/options.c', 'cli/paths.c', 'cli/pipeline.c', 'cli/terminal.c',
  'detector/axes.c', 'detector/fold.c', 'detector/framefiles.c', 'detector/plot.c',
  'detector/reader.c', 'detector/scan.c',
  'vision/input.c', 'vision/match.c', 'vision/output.c', 'vision/teach.c', 'vision/train.c',
  c_args: '-DPLUGINS_FROM_PROGRAM="@0@"'.format('..' / plugin_settings['install_dir']),
  dependencies: [gstreticle_dep, jansson_dep, picture_dep, dependency('cairo')],
  implicit_include_directories: false,
  install: true,
  install_rpath: '$ORIGIN/..' / get_option('libdir'),
)
meson.override_find_program('reticle', reticle_command)
