# The fuzzer compiles this too.
point_file_source = files('calibrate/pointfile.c')
reticle_command = executable('reticle',
  'main.c', 'info.c',
  'calibrate/calibrate.c', 'calibrate/coverage.c', 'calibrate/opencv.c',
  'calibrate/outcome.c', 'calibrate/views.c', point_file_source,
  'cli/axes.c',
  'cli/draw.c', 'cli/manual.c', 'cli/options.c', 'cli/paths.c', 'cli/pipeline.c', 'cli/terminal.c',
  'detector/fold.c', 'detector/framefiles.c', 'detector/plot.c',
  'detector/reader.c', 'detector/scan.c',
  'vision/input.c', 'vision/match.c', 'vision/output.c', 'vision/teach.c', 'vision/train.c',
  c_args: '-DPLUGINS_FROM_PROGRAM="@0@"'.format('..' / plugin_settings['install_dir']),
  dependencies: [gstreticle_dep, jansson_dep, picture_dep, csv_dep, dependency('cairo'),
                 dependency('gio-2.0')],
  implicit_include_directories: false,
  install: true,
  install_rpath: '$ORIGIN/..' / get_option('libdir'),
)
meson.override_find_program('reticle', reticle_command)
subdir('cli')

# `reticle calibrate` looks for this program in its own folder.
opencv_option = get_option('opencv')
if opencv_option.allowed() and add_languages('cpp', native: false, required: opencv_option)
  opencv_dep = dependency('opencv4', version: '>= 4.3', include_type: 'system', required: false)
  have_opencv = opencv_dep.found()
  # Debian has OpenCV's pkg-config file only in the package that installs all of OpenCV.
  if not have_opencv
    opencv_args = ['-isystem', '/usr/include/opencv4']
    opencv_libraries = []
    foreach name : ['calib3d', 'imgproc', 'core']
      opencv_libraries += cc.find_library('opencv_' + name, required: opencv_option)
    endforeach
    have_opencv = opencv_libraries[0].found() and fs.is_dir(opencv_args[1])
    opencv_dep = declare_dependency(compile_args: opencv_args, dependencies: opencv_libraries)
  endif
  if have_opencv
    executable('reticle-opencv', 'calibrate/reticle_opencv.cpp',
      dependencies: opencv_dep,
      # The work is all inside OpenCV, so this file is not worth the time to optimise it.
      override_options: ['cpp_std=c++17', 'optimization=0', 'b_sanitize=none'],
      install: true,
    )
  endif
endif
