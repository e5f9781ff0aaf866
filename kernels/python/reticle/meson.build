python_sources = files(
  '__init__.py',
  '_arrays.py',
  '_bitshuffle.py',
  '_calibration.py',
  '_calibrator.py',
  '_camera.py',
  '_datasets.py',
  '_drawings.py',
  '_filters.py',
  '_folding.py',
  '_geometry.py',
  '_inspection.py',
  '_library.py',
  '_matcher.py',
  '_matches.py',
  '_model.py',
  '_nexus.py',
  '_profiles.py',
  '_readings.py',
  '_search.py',
  '_shadow.py',
  '_spots.py',
  '_trained.py',
)
python_files = python_sources + files('_kernels.pyi', 'py.typed')

kernels_dir = meson.project_source_root() / 'kernels'
preprocessed_bindings = custom_target(
  input: '../bindings.h',
  output: 'bindings.i',
  depfile: 'bindings.d',
  # -dD keeps the macros' definitions.
  command: [cc.cmd_array(), '-E', '-dD', '-I', kernels_dir, '-I', kernels_dir / 'public',
            '-I', meson.project_build_root(),
            '-MD', '-MF', '@DEPFILE@', '-MT', '@OUTPUT@', '-o', '@OUTPUT@', '@INPUT@'],
)
module_source = custom_target(
  input: [preprocessed_bindings, python_sources],
  output: '_kernels.c',
  command: [python, files('../generate.py'), '@OUTPUT@', '@INPUT@'],
)
python.extension_module('_kernels', module_source,
  # The generated code only converts arguments, and is long.
  c_args: '-w',
  override_options: ['optimization=1'],
  # A process may also load libreticle, for the plugins. Each copy must call its own functions.
  link_args: '-Wl,--exclude-libs,ALL',
  dependencies: [python_dep, reticle_dep],
  install: is_wheel,
  subdir: 'reticle',
)

if is_wheel
  python.install_sources(python_files, subdir: 'reticle')
else
  foreach file : python_files
    fs.copyfile(file)
  endforeach
endif
